"""Start and operate hardloop rigs from Python. See docs/python.md."""

from hardloop.connection import HardloopError
from hardloop.lockstep import Frame, Lockstep, Tick
from hardloop.process import start
from hardloop.rig import Check, Moment, Rig, Trace
from hardloop.uds import DiagnosticError, TroubleCode, Uds

__all__ = [
    "Check",
    "DiagnosticError",
    "Frame",
    "HardloopError",
    "Lockstep",
    "Moment",
    "Rig",
    "Tick",
    "Trace",
    "TroubleCode",
    "Uds",
    "start",
]
