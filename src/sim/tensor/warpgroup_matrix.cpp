#include <utility>
#include "core/fail.hpp"
#include "sim/address.hpp"
#include "sim/async/tensor_map.hpp"
#include "sim/tensor/fragment.hpp"

// wgmma. Each warp computes its own 16 rows when it gets there, and the four warps meet at their waits.
namespace gridstride::sim {
namespace {

using Role = Fragment::Role;

/// Where the 16-byte chunks of a matrix lie in shared memory.
class Descriptor {
 public:
  Descriptor(const Warp& warp, u64 bits)
      : start_((bits & 0x3fff) << 4),
        leading_((bits >> 16 & 0x3fff) << 4),
        stride_((bits >> 32 & 0x3fff) << 4),
        first_row_(bits >> 49 & 7),
        span_(std::array{16, 128, 64, 32}[bits >> 62]) {
    // The address has lost its window, but the linker has kept the arrays apart in the bits that remain.
    const Machine& machine = warp.machine;
    s64 nearest = -1;
    for (std::size_t window = 1; window < machine.code.windows.size(); ++window) {
      const Region& array = machine.memory.regions[machine.code.windows[window]];
      if (array.is_internal || array.shift <= nearest || array.shift > static_cast<s64>(start_)) continue;
      nearest = array.shift;
      origin_ = address::shared_to_generic(address::of_shared(window));
    }
  }

  /// Of one half of a line's 32 bytes of K.
  u64 along_k(u64 line, u64 half) const {
    return at(line / 8 * stride_ + line % 8 * span_ + half * (span_ == 16 ? leading_ : 16));
  }

  /// Of eight neighbouring lines at one step of K.
  u64 across_k(u64 eight, u64 step) const {
    const u64 chunks = span_ / 16;
    return at(eight % chunks * 16 + eight / chunks * (span_ == 16 ? stride_ : leading_) + step % 8 * span_ +
              step / 8 * (span_ == 16 ? leading_ : stride_));
  }

 private:
  u64 at(u64 offset) const { return origin_ + swizzled(start_ + offset, span_, first_row_); }

  u64 start_;
  u64 leading_;
  u64 stride_;
  u64 first_row_;
  int span_;
  u64 origin_ = 0;
};

void read_matrix(Port& port, const Descriptor& descriptor, const Fragment& shape, int first_line, bool is_transposed,
                 Matrix& matrix) {
  matrix.reshape(shape.rows, shape.columns);
  const int bytes = bits_of(shape.format) / 8;
  for (int first = 0; first < 2 * shape.rows; first += warp_size) {
    const int count = std::min(warp_size, 2 * shape.rows - first);
    for (int lane = 0, chunk = first; lane < count; ++lane, ++chunk) {
      port.addresses()[lane] = is_transposed ? descriptor.across_k(first_line / 8 + chunk / 16, chunk % 16)
                                             : descriptor.along_k(first_line + chunk / 2, chunk % 2);
    }
    port.load(all_lanes >> (warp_size - count), 16);
    for (int word = 0; word < 4; ++word) {
      const Row& values = port.word(word);
      for (int lane = 0, chunk = first; lane < count; ++lane, ++chunk) {
        const Origin from = port.origin(word, lane);
        for (int byte = 0, index = 4 * word / bytes; byte < 4; byte += bytes, ++index) {
          const u64 value = values[lane] >> (8 * byte) & shape.mask();
          is_transposed ? matrix.set(chunk / 16 * 8 + index, chunk % 16, value, from)
                        : matrix.set(chunk / 2, chunk % 2 * shape.columns / 2 + index, value, from);
        }
      }
    }
  }
}

/// The slots hold the sums, then A or its descriptor, B's descriptor, and whether to add to the sums.
void multiply_async(Warp& warp, const Instruction& instruction) {
  if (!is_whole_warp(warp, instruction, "wgmma")) return;
  const auto product = form_of<Product>(instruction);
  std::vector<Staged>& slots = slots_of(warp);
  const Fragment of_a(product, Role::a, product.a);
  const Fragment of_sums(product, Role::sums, product.d);
  const int after_a = of_sums.registers + (product.a_in_registers ? of_a.registers : 1);
  Matrix a;
  Matrix b;
  Matrix sums;
  if ((slots[after_a + 1].values[0] & 1) != 0) {
    of_sums.read(slots, 0, sums);
  } else {
    sums.reshape(of_sums.rows, of_sums.columns);
  }
  synchronise_lanes(warp);
  const OnBehalf behalf(warp, InFlight::products, InFlight::products);
  const Detour detour(warp, cluster_of(warp).rank);
  Port port(warp, instruction);
  if (product.a_in_registers) {
    of_a.read(slots, of_sums.registers, a);
  } else {
    read_matrix(port, {warp, slots[after_a - 1].values[0]}, of_a, warp.number % warps_in_warpgroup * product.m,
                product.a_transposed, a);
  }
  read_matrix(port, {warp, slots[after_a].values[0]}, {product, Role::b, product.b}, 0, product.b_transposed, b);
  multiply(product, a, b, sums);
  of_sums.write(sums, slots);
}

void decode_product(Decoder& d) {
  Product product{.saturates = d.opcode.take("satfinite"),
                  .a_in_registers = d.operand(1).kind == ptx::Operand::Kind::list};
  const std::vector<Format> formats = take_shape(d, product);
  if (formats.size() != 3 || product.m != 64 || product.k * bits_of(formats[1]) != 256 || formats[1] == Format::f64)
    throw Unsupported{};
  product.m /= warps_in_warpgroup;
  product.c = product.d = formats[0];
  product.a = formats[1];
  product.b = formats[2];
  check_formats(product);
  if (product.d != Format::s32) product.negates = d.operand(4).value != d.operand(5).value;
  if (bits_of(product.a) == 16) {
    product.a_transposed = !product.a_in_registers && d.operand(6).value != 0;
    product.b_transposed = d.operand(product.a_in_registers ? 6 : 7).value != 0;
  }
  Staging staging(d);
  const int sums = Fragment(product, Role::sums, product.d).registers;
  staging.add_all(d.operand(0), sums);
  staging.add_all(d.operand(1), product.a_in_registers ? Fragment(product, Role::a, product.a).registers : 1);
  staging.add(d.source(2));
  staging.add(d.source(3));
  staging.run(multiply_async, product);
  staging.assign_all(d.operand(0), sums);
}

int channel_of(const Warp& warp) { return Cluster::of_warpgroups + warp.number / warps_in_warpgroup; }

InFlight::Clock& clock_of(Cluster& cluster, const Warp& warp) {
  return cluster.warpgroups[cluster.rank * warp_size + warp.number / warps_in_warpgroup];
}

void commit(Warp& warp, const Instruction& /*instruction*/) {
  Cluster& cluster = cluster_of(warp);
  ++cluster.state(warp).product_groups;
  cluster.progress();
  if (!cluster.in_flight) return;
  cluster.in_flight->commit(warp, InFlight::products);
  cluster.in_flight->release(warp, clock_of(cluster, warp));
  cluster.signal(warp, channel_of(warp));
}

/// Gives whether all four warps have committed the groups that this one waits for. Kernels rely on that: one thread
/// may release the memory that its whole warpgroup has read.
void test_groups(Warp& warp, const Instruction& instruction) {
  Cluster& cluster = cluster_of(warp);
  const auto& warps = cluster.members[cluster.rank].warps;
  const s64 groups = cluster.state(warp).product_groups - form_of<s32>(instruction);
  const int first = warp.number / warps_in_warpgroup * warps_in_warpgroup;
  bool is_done = true;
  for (int other = first; other < first + warps_in_warpgroup; ++other)
    is_done &= (other < std::ssize(warps) ? warps[other].product_groups : 0) >= groups;
  Staged& result = slots_of(warp)[0];
  result.unset = 0;
  result.values.fill(is_done ? 1 : 0);
  if (!is_done) return cluster.stall(warp, warp.active, {Cluster::Wait::For::warpgroup, warp.line(instruction)});
  if (!cluster.in_flight || groups <= 0) return;
  for (int other = first; other < first + warps_in_warpgroup; ++other)
    cluster.in_flight->wait_for_products(warp, other, groups);
  cluster.in_flight->acquire(warp, clock_of(cluster, warp));
  cluster.hear(warp, channel_of(warp));
}

// These three take the numbers of ProductRegisters in `mode`, and in `offset` for the source of a copy.

InFlight::Record& product_in(Warp& warp, std::size_t number) {
  std::vector<InFlight::Record>& products = cluster_of(warp).state(warp).products;
  if (products.size() <= number) products.resize(number + 1);
  return products[number];
}

void note_product(Warp& warp, const Instruction& instruction) {
  const std::optional<InFlight>& check = cluster_of(warp).in_flight;
  if (!check) return;
  InFlight::Record& record = product_in(warp, instruction.mode) = check->now(warp, 0, warp.line(instruction));
  record.agent = check->agent(warp, InFlight::products);
}

void note_copy(Warp& warp, const Instruction& instruction) {
  if (!cluster_of(warp).in_flight) return;
  const InFlight::Record source = instruction.offset < 0 ? InFlight::Record{} : product_in(warp, instruction.offset);
  product_in(warp, instruction.mode) = source;
}

void check_use(Warp& warp, const Instruction& instruction) {
  const std::optional<InFlight>& check = cluster_of(warp).in_flight;
  if (!check) return;
  const InFlight::Record product = product_in(warp, instruction.mode);
  if (product.agent == 0 || check->happens_before(product, warp, 0)) return;
  if (Finding* finding = warp.machine.findings.note({FindingKind::race, warp.line(instruction), product.line, 0, 5},
                                                    warp, warp.active)) {
    finding->array = "the sums";
    finding->message = "race on the registers of a product that is still in flight";
    finding->detail = fmt::format("{} read a sum that the wgmma on line {} may still be writing",
                                  to_string(*finding->thread), product.line);
    finding->advice = "commit the product, and call wgmma.wait_group before its sums are used";
  }
}

bool is_product(const ptx::Statement& statement) {
  return statement.opcode.starts_with("wgmma.mma_async") && !statement.operands.empty();
}

bool is_copy(const ptx::Statement& statement) {
  return statement.opcode.starts_with("mov.") && statement.operands.size() == 2 &&
         statement.operands[0].items.empty() && statement.operands[1].items.empty();
}

}  // namespace

ProductRegisters::ProductRegisters(const ptx::Function& function) {
  for (std::size_t known = SIZE_MAX; function.has_wgmma && std::exchange(known, numbers_.size()) != numbers_.size();) {
    for (const ptx::Statement& statement : function.body) {
      if (is_copy(statement) && numbers_.contains(statement.operands[1].name))
        numbers_.emplace(statement.operands[0].name, numbers_.size());
      if (!is_product(statement)) continue;
      for (const ptx::Operand& sum : statement.operands[0].items) numbers_.emplace(sum.name, numbers_.size());
    }
  }
}

void ProductRegisters::watch(Decoder& d) const {
  // Unoptimised code keeps its sums in memory, and the assembler makes each of its products wait.
  if (numbers_.empty() || d.linker.module.sections.contains(".debug_info")) return;
  d.linker.code.needs_clusters = true;
  const ptx::Statement& statement = d.statement();
  const auto number = [&](const ptx::Operand& operand) {
    const auto found = numbers_.find(operand.name);
    return found != numbers_.end() ? found->second : -1;
  };
  const auto for_each = [&](const ptx::Operand& operand, Handler handler, int source = -1) {
    for (const ptx::Operand& item : operand.items.empty() ? std::span(&operand, 1) : std::span(operand.items)) {
      if (number(item) < 0) continue;
      d.emit(handler).mode = number(item);
      d.last().offset = source;
    }
  };
  if (statement.operands.empty() || statement.opcode.starts_with("bra")) return;
  if (is_copy(statement)) return for_each(statement.operands[0], note_copy, number(statement.operands[1]));
  for (const ptx::Operand& input : std::span(statement.operands).subspan(1)) for_each(input, check_use);
  if (statement.operands[0].kind != ptx::Operand::Kind::address)
    for_each(statement.operands[0], is_product(statement) ? note_product : note_copy);
}

bool decode_warpgroup_matrix(Decoder& d) {
  if (d.opcode.name() != "wgmma") return false;
  d.linker.code.needs_clusters = d.linker.code.leaves_work_in_flight = true;
  const int which = d.opcode.choose({"mma_async", "commit_group", "wait_group", "fence"});
  converge(d);
  if (which == 0) decode_product(d);
  if (which == 1) d.emit(commit);
  if (which != 2) return true;
  Staging staging(d);
  staging.run(test_groups, static_cast<s32>(d.operand(0).value));
  d.emit(Flow::branch, {staging.result()}).targets = {d.next_statement(), d.next_statement() - 1};
  return true;
}

}  // namespace gridstride::sim
