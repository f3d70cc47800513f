#!/usr/bin/env bash
# installed_package.sh BUILD: installs it, then builds and runs examples/find_package against that copy.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cmake --install "$1" --prefix "$scratch/prefix" >/dev/null
cmake -S examples/find_package -B "$scratch/build" -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix" >/dev/null \
  -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror"
cmake --build "$scratch/build"
diff <("$scratch/build/tour") - <<'END'
f32 2x3: 0 1 4 9 16 25
i64 5: 3 1 0 1 1
f32 2x2: 5 14 14 50
END
"$scratch/prefix/bin/gridstride" --version
"$scratch/prefix/bin/gridstride" simulate -- true
