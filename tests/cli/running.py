import json
from dataclasses import dataclass

import pytest

from backstory.cli import main


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        main([str(argument) for argument in arguments])
    return Result(ending.value.code, *capsys.readouterr())
