"""scikit-build-core's build backend, with one more step: auditwheel copies the native libraries into the wheel."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import (  # noqa: F401
    build_editable,
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)


def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory() as bare, tempfile.TemporaryDirectory() as whole:
        built = Path(bare, build.build_wheel(bare, config_settings, metadata_directory))
        subprocess.run([sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", whole, built], check=True)
        (wheel,) = Path(whole).iterdir()
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name
