from __future__ import annotations

from typing import Any, Mapping

from salt._bridge import ask
from salt._on_master import MasterClient


class RunnerClient(MasterClient):
    client = "runner"

    def cmd_sync(self, low: Mapping[str, Any], timeout: float | None = None, full_return: bool = False) -> Any:
        record = self._run(low, timeout)[0]
        return {"data": record} if full_return else record["return"]

    def cmd_async(self, low: Mapping[str, Any]) -> dict[str, str]:
        jid = ask("runner_async", self.opts, low)
        return {"tag": f"salt/run/{jid}", "jid": jid}


Runner = RunnerClient
