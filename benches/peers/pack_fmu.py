"""Pack.mo as an FMU from OpenModelica, driven by a loop in C."""

import ctypes
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fmpy
import numpy as np

from peers.pack_scipy import INPUTS, OUTPUTS, Array

PEERS = Path(__file__).parent
SOURCES = [PEERS / "Pack.mo", PEERS / "pack_tables.h"]
FMI_HEADERS = PEERS.parents[1] / "crates/models/src/fmu/include"
OPTIMISE = "-O3 -fno-semantic-interposition"
# An FMU that has CVODE also has Euler's method. A file in its resources chooses.
EXPORT = """setCommandLineOptions("--fmiFlags=s:cvode --fmuRuntimeDepends=none");
loadFile("Pack.mo");
buildModelFMU(Pack, version = "2.0", fmuType = "me_cs", platforms = {"static"});
getErrorString();
"""


def exported() -> Path:
    """The FMU, which is kept because it takes a while to compile."""
    tools = Path(os.environ["OPENMODELICA"]) / "bin"
    version = subprocess.check_output([tools / "omc", "--version"], text=True)
    recipe = "".join([version, EXPORT, OPTIMISE, *(source.read_text() for source in SOURCES)])
    digest = hashlib.sha256(recipe.encode()).hexdigest()[:12]
    kept = Path(os.environ["HARDLOOP_CACHE"], f"pack-{digest}.fmu")
    if kept.exists():
        return kept
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for source in SOURCES:
            shutil.copy(source, folder)
        (folder / "export.mos").write_text(EXPORT)
        path = f"{os.environ['PATH']}:{tools}"
        environment = {**os.environ, "PATH": path, "CPATH": name, "CFLAGS": OPTIMISE}
        command = ["nice", "-n", "39", str(tools / "omc"), "export.mos"]
        said = subprocess.check_output(command, cwd=folder, env=environment, text=True)
        if not (folder / "Pack.fmu").exists():
            sys.exit(f"OpenModelica exported no FMU:\n{said}")
        shutil.move(folder / "Pack.fmu", kept)
    return kept


@contextmanager
def silenced() -> Iterator[None]:
    """CVODE prints its settings on standard output, where the table goes."""
    saved = os.dup(1)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)


class PackFmu:
    def __init__(self, folder: Path) -> None:
        self.folder = Path(fmpy.extract(str(exported()), str(folder / "unpacked")))
        self.description = fmpy.read_model_description(str(self.folder))
        variables = {it.name: it.valueReference for it in self.description.modelVariables}
        self.references = np.array([variables[name] for name in INPUTS + OUTPUTS], np.uint32)
        (binary,) = self.folder.glob("binaries/*/Pack.so")
        loop = folder / "pack_loop.so"
        build = ["cc", "-O3", "-shared", "-fPIC", f"-I{FMI_HEADERS}", f"-o{loop}"]
        rpath = f"-Wl,-rpath,{binary.parent}"
        subprocess.run([*build, PEERS / "pack_loop.c", binary, rpath], check=True)
        self.loop = ctypes.CDLL(str(loop))

    @silenced()
    def instance(self, solver: str) -> Any:
        """An initialised FMU. `solver` is `cvode` or `euler`, its own, or `exchange` for ours."""
        flags = {"s": "cvode" if solver == "cvode" else "euler"}
        (self.folder / "resources/Pack_flags.json").write_text(json.dumps(flags, indent=2))
        kind = "ModelExchange" if solver == "exchange" else "CoSimulation"
        fmu = fmpy.instantiate_fmu(str(self.folder), self.description, kind)
        fmu.setupExperiment(startTime=0.0)
        fmu.enterInitializationMode()
        fmu.exitInitializationMode()
        if solver == "exchange":
            fmu.newDiscreteStates()
            fmu.enterContinuousTimeMode()
        return fmu

    def drive(self, solver: str, substeps: int, inputs: Array, step: float) -> tuple[float, Array]:
        """The CPU time of all steps in seconds, and the outputs after each step."""
        fmu, outputs = self.instance(solver), np.full((len(inputs), len(OUTPUTS)), np.nan)
        start = time.thread_time()
        status = self.loop.drive(
            ctypes.c_void_p(fmu.component),
            solver == "exchange",
            len(inputs),
            substeps,
            ctypes.c_double(step),
            *(array.ctypes for array in (self.references, inputs, outputs)),
        )
        elapsed = time.thread_time() - start
        fmu.fmi2FreeInstance(fmu.component)
        if status:
            sys.exit(f"the FMU failed with {solver} and {substeps} sub-steps")
        return elapsed, outputs
