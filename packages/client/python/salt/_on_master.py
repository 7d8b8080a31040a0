"""What the clients of runners and of wheel functions share."""

from __future__ import annotations

import getpass
from typing import Any, Mapping, Sequence

import salt.config
from salt._bridge import Options, Refused, ask
from salt.exceptions import SaltInvocationError


class MasterClient:
    client = ""

    def __init__(self, opts: Options | None = None, context: object = None) -> None:
        self.opts = opts or salt.config.client_config(None)

    def _run(self, low: Mapping[str, Any], timeout: float | None = None) -> tuple[dict[str, Any], str | None]:
        """Salt's record of the run, and the outputter that suits it."""
        try:
            answer = ask(self.client, self.opts, low, timeout)
        except Refused as refusal:
            if refusal.code == "unknown-function":
                raise KeyError(refusal.message) from None
            if refusal.code in ("unreachable", "fault"):
                raise
            # As in Salt, a function's failure is its result.
            answer = {"value": f"Exception occurred in {self.client} {low['fun']}: {refusal}", "retcode": 1}
        record = {
            "fun": f"{self.client}.{low['fun']}",
            "jid": answer.get("jid"),
            "user": low.get("username") or getpass.getuser(),
            "fun_args": [*low.get("arg", []), *filter(None, [low.get("kwarg")])],
            "return": answer["value"],
            "success": answer["retcode"] == 0,
        }
        return record, answer.get("outputter")

    def cmd(
        self,
        fun: str,
        arg: Sequence[object] | None = None,
        pub_data: object = None,
        kwarg: Mapping[str, object] | None = None,
        print_event: bool = True,
        full_return: bool = False,
    ) -> Any:
        if not isinstance(arg, (list, tuple, type(None))):
            raise SaltInvocationError("arg must be a list or a tuple")
        record, outputter = self._run({"fun": fun, "arg": list(arg or []), "kwarg": kwarg})
        if print_event and not self.opts.get("quiet"):
            print(ask("format", self.opts, {"value": record["return"], "outputter": outputter}), end="")
        return record if full_return else record["return"]
