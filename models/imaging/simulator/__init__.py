"""Seeded photographs of a simulated machined part. It imports only decoding."""

from .part import DEFECT_TYPES, Conditions, SimulatedPart, write_dataset

__all__ = ["DEFECT_TYPES", "Conditions", "SimulatedPart", "write_dataset"]
