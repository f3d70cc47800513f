#pragma once

#include "sim/code.hpp"
#include "sim/textures/taps.hpp"

// The handlers of the instructions for textures and surfaces. They reach the texels through `access_memory`.
//
// These instructions have more inputs than an Instruction has operands. So `stage_inputs` first sets them aside, four
// at a time. Each such step takes the result of the one before, and the last one's becomes the address operand of the
// handler itself, which makes an unset coordinate a use as an index. The handler's first four operands are
// temporaries, in which it finds what to store, or leaves what it read.
namespace gridstride::sim {

/// Where each input is staged.
enum StagedRow : std::uint8_t {
  staged_handle = 0,
  staged_sampler = 1,
  staged_layer = 2,
  staged_level = 3,
  staged_point = 4,
  staged_shift = 8,
  staged_gradients = 12,
  staged_rows = 20,
};

/// The `mode` of each handler but the first.
struct TextureMode {
  enum Boundary : std::uint8_t { trap, clamp, zero };
  enum Query : std::uint8_t { width, height, depth, layers, levels, channel_type, channel_order };

  unsigned dimensions : 2 = 0;
  unsigned is_layered : 1 = 0;
  unsigned is_cube : 1 = 0;
  unsigned is_whole : 1 = 0;
  unsigned detail : 2 = 0;
  unsigned gathered : 3 = 0;  ///< the result to gather, counted from 1
  unsigned has_sampler : 1 = 0;
  unsigned has_shift : 1 = 0;
  unsigned is_formatted : 1 = 0;  ///< a surface's x counts texels and not bytes, and its values are converted
  unsigned boundary : 2 = 0;
  unsigned kind : 2 = 0;  ///< the TexelFormat::Kind that an OpenCL function takes or gives
  unsigned query : 15 = 0;
};

/// Operands 1 to 4 go to the staged rows from `mode` on.
void stage_inputs(Warp& warp, const Instruction& instruction);

void fetch_texture(Warp& warp, const Instruction& instruction);
void access_surface(Warp& warp, const Instruction& instruction);
/// Its second operand is the handle.
void query_texture(Warp& warp, const Instruction& instruction);

}  // namespace gridstride::sim
