"""Reads an attribute's text without evaluating it."""

from dataclasses import astuple

import numpy as np
import pyarrow as pa

from condorscope.model.ads.secrets import is_hidden
from condorscope.model.ads.texts import Mask, as_indices
from condorscope.model.ads.values import COMPOSITE, UNDEFINED, AdReader, Values, value_of
from condorscope.sources.classad.constraints import Expression


class WrittenAttribute(Expression):
    """An attribute that holds a nested ad, and gives that as it is written.

    As an `Expression` it would give the ad as HTCondor's library prints it, which takes a call of
    the library for each job.
    """

    def __reduce__(self) -> tuple[object, ...]:
        return WrittenAttribute, astuple(self)

    def evaluate(self, ads: AdReader, rows: Mask | None = None) -> Values:
        name = self.text.lower()
        column = None if is_hidden(name) else ads.column(name)
        if column is None or not pa.types.is_dictionary(column.type) or not len(column.dictionary):
            return Values.repeated(value_of(None), len(ads))
        codes = as_indices(column.indices)
        kinds = np.where(codes < 0, UNDEFINED, COMPOSITE).astype(np.int8)
        return Values(kinds, np.zeros(len(ads)), codes.clip(0), column.dictionary)
