from __future__ import annotations

from typing import Any, Mapping

from salt._on_master import MasterClient


class WheelClient(MasterClient):
    client = "wheel"

    def cmd_sync(self, low: Mapping[str, Any], timeout: float | None = None, full_return: bool = False) -> Any:
        record = self._run(low, timeout)[0]
        tag = f"salt/wheel/{record['jid']}"
        return {"tag": tag, "data": {**record, "tag": tag}}

    def call_func(self, fun: str, print_event: bool = True, full_return: bool = False, **kwargs: object) -> Any:
        return self.cmd(fun, kwarg=kwargs, print_event=print_event, full_return=full_return)


Wheel = WheelClient
