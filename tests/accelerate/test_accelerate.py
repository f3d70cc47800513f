"""Runs programs under `gridstride accelerate`: on a stand-in for cuBLAS, and on the real one where there is a GPU."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import stand_in

HERE = Path(__file__).parent
COMMAND = os.environ.get("GRIDSTRIDE_TEST_COMMAND", HERE.parents[1] / "build/gridstride")


def accelerate(*words, status=0, command=COMMAND, **settings):
    environment = os.environ | {f"GRIDSTRIDE_{name.upper()}": str(value) for name, value in settings.items()}
    done = subprocess.run([command, "accelerate", *words], env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stderr
    return done


def counts(report):
    return tuple(map(int, re.search(r"took (\d+) of (\d+) call", report).groups()))


def reasons(report):
    return re.findall("left to cuBLAS: (.*)", report)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("cublas")
    stand_in.build(made)
    return made


@pytest.fixture
def on_host(folder):
    def run(scenario, flags=("--report",), **settings):
        program = [sys.executable, HERE / "on_host.py", folder, scenario]
        return accelerate(*flags, "--", *program, **{"accelerate_device": "cpu"} | settings).stderr

    return run


def test_random_calls_give_the_results_and_statuses_of_cublas(on_host):
    report = on_host("random", accelerate_takes="all")
    taken, calls = counts(report)
    assert calls == 512 and taken > 350
    assert "an invalid argument, which cuBLAS reports" in reasons(report)


def test_the_report_says_what_was_left_and_why(on_host):
    report = on_host("rules")
    assert counts(report) == (4, 17)
    assert set(reasons(report)) == {
        "too small to gain",
        "the program allows TF32, or asks for pedantic or emulated math",
        "it is not float32 or complex64 throughout",
        "the program limits the multiprocessors that it may use",
        "cuBLAS is as fast for this shape on this GPU",
        "too little memory for scratch",
    }
    assert re.search(r"taken\n.* 3 calls  cublasSgemm_v2 1024 x 1024 x 1024\n.* 1 call  cublasGemmEx 1024", report)


def test_calls_that_are_left_load_nothing_and_print_nothing(on_host):
    assert on_host("rules", flags=()) == ""


@pytest.mark.parametrize(
    ("scenario", "wanted"), [("two_versions", (2, 4)), ("threads", (8, 8)), ("blocks_of_one_matrix", (2, 2))]
)
def test_scenario(on_host, scenario, wanted):
    assert counts(on_host(scenario)) == wanted


def test_without_a_gpu_calls_go_to_cublas(on_host, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "NVIDIA driver" in reasons(on_host("no_gpu", accelerate_device=""))[0]


@pytest.mark.parametrize("major", [12, 13])
def test_the_loader_binds_a_linked_program(folder, tmp_path, major):
    source = """
        int cublasSgemm_v2(void*, int, int, int, int, int, void*, void*, int, void*, int, void*, void*, int);
        void* dlsym(void*, const char*);
        static int cublas(void* handle, int ta, int tb, int m, int n, int k) { return m + n + k; }
        int main(void) {
          *(void**)dlsym(0, "slot_cublasSgemm_v2") = cublas;
          return cublasSgemm_v2(0, 0, 0, 2, 3, 4, 0, 0, 2, 0, 4, 0, 0, 2);
        }"""
    link = [f"-L{folder}", f"-l:libcublas.so.{major}", f"-Wl,-rpath,{folder}", "-o", tmp_path / "solver"]
    subprocess.run(["cc", "-xc", "-", *link], input=source, text=True, check=True)
    report = accelerate("--report", "--", "sh", "-c", '"$0"; "$0"', tmp_path / "solver", status=9).stderr
    assert report.count("accelerate: solver: took 0 of 1 call") == report.count("cublasSgemm_v2 2 x 3 x 4") == 2


def test_a_process_that_never_calls_cublas_loads_one_small_library():
    def libraries(maps):
        return set(re.findall(r"/(lib[^/\n]*)$", maps, re.MULTILINE))

    done = accelerate("--report", "--", "cat", "/proc/self/maps")
    plain = subprocess.run(["cat", "/proc/self/maps"], capture_output=True, text=True).stdout
    assert libraries(done.stdout) - libraries(plain) == {"libgridstride-accelerate.so"}
    assert "statically" in done.stderr and "dlopen" in done.stderr


def test_a_program_that_looks_for_cublas_does_not_find_us():
    accelerate("--", sys.executable, "-c", "import ctypes; assert not hasattr(ctypes.CDLL(None), 'cublasSgemm_v2')")


def test_the_preload_line_of_the_docs(folder, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", accelerate("--library").stdout.strip())
    settings = {"GRIDSTRIDE_ACCELERATE_REPORT": "-", "GRIDSTRIDE_ACCELERATE_DEVICE": "cpu"}
    program = [sys.executable, HERE / "on_host.py", folder, "two_versions"]
    done = subprocess.run(program, env=os.environ | settings, capture_output=True, text=True, check=True)
    assert counts(done.stderr) == (2, 4)


def test_a_folder_with_a_space_in_its_name(tmp_path):
    built, moved = Path(accelerate("--library").stdout.strip()).parent, tmp_path / "my tools"
    moved.mkdir()
    for name in ("gridstride", "libgridstride.so.0", "libgridstride-accelerate.so"):
        shutil.copy(built / name, moved)
    maps = accelerate("--", "cat", "/proc/self/maps", command=moved / "gridstride").stdout
    assert "my tools/libgridstride-accelerate.so" in maps


def test_mistakes_in_the_command():
    assert "name a command" in accelerate(status=2).stderr
    assert "cannot run no-such-program" in accelerate("--", "no-such-program", status=2).stderr
    accelerate("--", "sh", "-c", "kill -TERM $$", status=143)


@pytest.fixture
def on_gpu():
    if "cuda:0" not in subprocess.run([COMMAND, "devices"], capture_output=True, text=True).stdout:
        pytest.skip("there is no CUDA GPU")

    def run(*scenario, **settings):
        settings = {"accelerate_takes": "from-first-call"} | settings
        return accelerate("--report", "--", sys.executable, HERE / "on_gpu.py", *scenario, **settings).stderr

    return run


@pytest.mark.parametrize("seed", range(8))
def test_gpu_random_calls(on_gpu, seed):
    assert counts(on_gpu("random", str(seed), accelerate_takes="all"))[0] > 60


@pytest.mark.parametrize(("scenario", "wanted"), [("graph", (9, 9)), ("threads", (160, 160)), ("reset", (1, 2))])
def test_gpu_scenario(on_gpu, scenario, wanted):
    assert counts(on_gpu(scenario)) == wanted


def test_gpu_only_a_long_program_compiles(on_gpu, tmp_path):
    settings = {"accelerate_takes": "when-paid", "cache_dir": tmp_path}
    assert counts(on_gpu("short_program", **settings)) == (0, 100)
    assert not list(tmp_path.iterdir())
    on_gpu("long_program", **settings)
    assert list(tmp_path.iterdir())
    on_gpu("short_program", cache_dir=tmp_path)
    assert counts(on_gpu("short_program", **settings)) == (100, 100)


def test_gpu_without_nvrtc(on_gpu):
    assert "NVRTC" in reasons(on_gpu("short_program", nvrtc="/no/such/file"))[0]


def test_gpu_with_full_memory(on_gpu):
    report = on_gpu("full_memory")
    assert counts(report) == (1, 2) and reasons(report) == ["too little memory for scratch"]
