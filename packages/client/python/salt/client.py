from __future__ import annotations

import contextlib
import functools
import time
from types import SimpleNamespace
from typing import Any, Callable, Dict, Iterable, Iterator, Sequence

import salt.config
from salt._bridge import Answer, Options, Refused, ask
from salt.exceptions import CommandExecutionError, SaltClientTimeout, SaltInvocationError

ByMinion = Dict[str, Any]


class LocalClient:
    def __init__(
        self,
        c_path: str = "/etc/salt/master",
        mopts: Options | None = None,
        skip_perm_errors: bool = False,
        io_loop: object = None,
        keep_loop: bool = False,
        auto_reconnect: bool = False,
        listen: bool = False,
    ) -> None:
        self.opts = mopts or salt.config.client_config(c_path)

    def __enter__(self) -> LocalClient:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def destroy(self) -> None:
        """Nothing stays open between calls."""

    def _job(self, client: str, tgt: object, fun: object, arg: object, **request: object) -> Iterator[ByMinion]:
        """First the jid and the targets, then each target with its result or None. Nothing if no minion matches."""
        if request.get("jid"):
            raise SaltInvocationError("Brine's master chooses the jid. Leave it out.")
        with contextlib.closing(
            Answer("job", self.opts, dict(request, client=client, tgt=tgt, fun=fun, arg=arg))
        ) as job:
            try:
                head = next(job)
            except Refused as refusal:
                if refusal.code != "no-match":
                    raise
                print(refusal)
                return
            yield {"jid": head["jid"], "minions": head["minions"]}
            for batch in job:
                for minion, result in batch:
                    yield {minion: result and {**result, "jid": head["jid"]}}
            for minion in head["missing"] if client == "local" else []:
                yield {minion: None}

    def _collect(self, job: Iterator[ByMinion], full_return: bool) -> ByMinion:
        head: dict[str, Any] = next(job, {})
        targets = set(head.get("minions", ()))
        results: ByMinion = {}
        for item in job:
            for minion, result in item.items():
                if not result and minion not in targets:
                    result = {"ret": "Minion did not return. [No response]\nThere is no accepted key with this id."}
                results[minion] = (result if full_return else result["ret"]) if result else False
        return results

    def run_job(
        self,
        tgt: object,
        fun: object,
        arg: Sequence[object] = (),
        tgt_type: str = "glob",
        ret: str = "",
        timeout: float | None = None,
        jid: str = "",
        kwarg: object = None,
        listen: bool = False,
        **kwargs: object,
    ) -> dict[str, Any]:
        request = dict(kwargs, tgt_type=tgt_type, ret=ret, timeout=timeout, jid=jid, kwarg=kwarg)
        return next(iter(list(self._job("local_async", tgt, fun, arg, **request))), {})

    def cmd_async(
        self,
        tgt: object,
        fun: object,
        arg: Sequence[object] = (),
        tgt_type: str = "glob",
        ret: str = "",
        jid: str = "",
        kwarg: object = None,
        **kwargs: Any,
    ) -> Any:
        return self.run_job(tgt, fun, arg, tgt_type, ret, jid=jid, kwarg=kwarg, **kwargs).get("jid", 0)

    def cmd(
        self,
        tgt: object,
        fun: object,
        arg: Sequence[object] = (),
        timeout: float | None = None,
        tgt_type: str = "glob",
        ret: str = "",
        jid: str = "",
        full_return: bool = False,
        kwarg: object = None,
        **kwargs: object,
    ) -> ByMinion:
        request = dict(kwargs, tgt_type=tgt_type, ret=ret, timeout=timeout, jid=jid, kwarg=kwarg)
        return self._collect(self._job("local", tgt, fun, arg, **request), full_return)

    def cmd_subset(
        self,
        tgt: object,
        fun: object,
        arg: Sequence[object] = (),
        tgt_type: str = "glob",
        ret: str = "",
        kwarg: object = None,
        subset: int = 3,
        cli: bool = False,
        progress: bool = False,
        full_return: bool = False,
        **kwargs: object,
    ) -> ByMinion:
        request = dict(kwargs, tgt_type=tgt_type, ret=ret, kwarg=kwarg, subset=subset)
        return self._collect(self._job("local_subset", tgt, fun, arg, **request), full_return)

    def cmd_iter(
        self,
        tgt: object,
        fun: object,
        arg: Sequence[object] = (),
        timeout: float | None = None,
        tgt_type: str = "glob",
        ret: str = "",
        kwarg: object = None,
        **kwargs: object,
    ) -> Iterator[ByMinion]:
        job = self._job(
            "local", tgt, fun, arg, **dict(kwargs, tgt_type=tgt_type, ret=ret, timeout=timeout, kwarg=kwarg)
        )
        head: dict[str, Any] = next(job, {})
        if not head or kwargs.get("yield_pub_data"):
            yield head
        for item in job:
            for minion, result in item.items():
                if result or kwargs.get("expect_minions") or minion not in head["minions"]:
                    yield {minion: result or {"failed": True}}

    # Salt's also yields None while it waits, which a script has to pass over anyway.
    cmd_iter_no_block = cmd_iter

    def cmd_batch(
        self,
        tgt: object,
        fun: object,
        arg: Sequence[object] = (),
        tgt_type: str = "glob",
        ret: str = "",
        kwarg: object = None,
        batch: object = "10%",
        **kwargs: object,
    ) -> Iterator[ByMinion]:
        request = {"failhard": self.opts.get("failhard"), **kwargs}
        job = self._job(
            "local_batch", tgt, fun, arg, **dict(request, tgt_type=tgt_type, ret=ret, kwarg=kwarg, batch=batch)
        )
        next(job, None)
        for item in job:
            for minion, result in item.items():
                if result:
                    yield {minion: result["ret"]}

    def _follow(self, jid: str, timeout: float) -> Iterator[ByMinion]:
        """First the results that the job has, and then each that comes within the time."""
        deadline = time.monotonic() + timeout

        def returned(batch: list[Any]) -> ByMinion:
            return {minion: {k: v for k, v in result.items() if k != "retcode"} for minion, result in batch if result}

        with contextlib.closing(Answer("follow", self.opts, {"jid": str(jid)})) as job:
            try:
                yield returned(next(job))
                while True:
                    for minion, result in returned(job.next_by(deadline)).items():
                        yield {minion: result}
            except (StopIteration, SaltClientTimeout):
                return
            except Refused as refusal:
                if refusal.code != "unknown-job":
                    raise

    def get_cache_returns(self, jid: str) -> ByMinion:
        return next(iter(list(self._follow(jid, 0))), {})

    def get_cli_returns(
        self,
        jid: str,
        minions: Iterable[str],
        timeout: float | None = None,
        tgt: object = "*",
        tgt_type: str = "glob",
        verbose: bool = False,
        show_jid: bool = False,
        **kwargs: object,
    ) -> Iterator[ByMinion]:
        if verbose:
            title = f"Executing job with jid {jid}"
            print(f"{title}\n{'-' * len(title)}\n")
        elif show_jid:
            print(f"jid: {jid}")
        awaited = set(minions)
        for results in self._follow(jid, self.opts.get("timeout", 5) if timeout is None else timeout):
            if results:
                yield results
            awaited -= results.keys()
            if not awaited:
                return


def get_local_client(c_path: str = "/etc/salt/master", mopts: Options | None = None, **_: object) -> LocalClient:
    return LocalClient(c_path, mopts)


class _Functions:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def __getitem__(self, fun: str) -> Callable[..., Any]:
        return functools.partial(self._caller.cmd, fun)

    def __contains__(self, fun: str) -> bool:
        return fun in self._caller.cmd("sys.list_functions", fun.partition(".")[0])


class Caller:
    def __init__(self, c_path: str = "/etc/salt/minion", mopts: Options | None = None) -> None:
        self.opts = mopts or salt.config.minion_config(c_path)
        self.sminion = SimpleNamespace(opts=self.opts, functions=_Functions(self))

    def cmd(self, fun: str, /, *args: object, **kwargs: object) -> Any:
        try:
            return ask("call", self.opts, {"fun": fun, "arg": list(args), "kwarg": kwargs})
        except Refused as refusal:
            if refusal.code == "unknown-function":
                raise KeyError(refusal.message) from None
            if refusal.code == "failed":
                raise CommandExecutionError(refusal.message) from None
            raise

    function = cmd
