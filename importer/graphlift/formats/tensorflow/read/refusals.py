"""The ops that graphlift refuses on purpose, and why."""

from __future__ import annotations

import re
from functools import cache

_REASONS = {
    "(Eager)?PyFunc.*|GeneratorDataset": "it runs Python code, and a model is only data",
    "(Host|Xla|Nccl)?(Send|Recv).*|Rpc.*|RemoteCall|Collective.*|DataService.*|SqlDataset"
    "|Debug(Identity|NanCount|NumericSummary)(V[23])?": ("it uses the network, and a model is only data"),
    "(Read|Write)File|MatchingFiles.*|Save.*|Restore.*|MergeV2Checkpoints|Load(AndRemapMatrix|Dataset)|ImmutableConst"
    "|.*Reader.*|(TFRecord|TextLine|FixedLengthRecord|CSV|LMDB)Dataset.*|DatasetToTFRecord|RecordInput|DumpTensor"
    "|GenerateVocabRemapping|CreateSummary.*|Write.*Summary|FileSystemSetConfiguration": (
        "it reads or writes files, and a model is only data"
    ),
    ".*(Queue|Iterator|Dataset).*": "it is part of an input pipeline; cut the graph at the tensors that it delivers",
}


@cache
def reason_to_refuse(op: str) -> str | None:
    return next((reason for pattern, reason in _REASONS.items() if re.fullmatch(pattern, op)), None)
