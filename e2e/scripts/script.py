"""A script for Salt. With the minions web1 and web2, it prints what each of Salt's clients gives."""

import contextlib
import io
import json
import os
import re
import sys
import time

import salt.client
import salt.config
import salt.exceptions
import salt.runner
import salt.utils.event
import salt.wheel

root = sys.argv[1]
opts = salt.config.client_config(os.path.join(root, "etc/master"))
local = salt.client.LocalClient(os.path.join(root, "etc/master"))
runner = salt.runner.RunnerClient(opts)
wheel = salt.wheel.WheelClient(opts)
minion_opts = salt.config.minion_config(os.path.join(root, "web1/minion"))
minion_opts["file_client"] = "local"
minion_opts["set_by"] = "script"
caller = salt.client.Caller(mopts=minion_opts)
ops = {"eauth": "file", "username": "ops", "password": "sesame"}


def in_order(items):
    return sorted(items, key=list)


def only(mapping, *keys):
    return {key: mapping[key] for key in keys}


def later():
    jid = local.cmd_async("web*", "cmd.run", ["echo late"])
    found = {}
    for item in local.get_cli_returns(jid, ["web1", "web2"], timeout=60):
        found.update(item)
    # Salt tells of a result before it stores it.
    while len(local.get_cache_returns(jid)) < 2:
        time.sleep(0.1)
    return jid, sorted(found.items()), in_order({key: item} for key, item in local.get_cache_returns(jid).items())


def events():
    bus = salt.utils.event.get_event("master", sock_dir=opts["sock_dir"], opts=opts, listen=True)
    bus.subscribe("site/")
    bus.fire_event({"count": 1}, "site/first")
    jid = local.cmd_async("web1", "test.echo", ["heard"])
    result = bus.get_event(wait=60, tag=f"salt/job/{jid}/ret/", full=True)
    kept = bus.get_event(wait=60, tag="site/*", match_type="fnmatch")
    nothing = bus.get_event(wait=0.2, tag="no/such")
    return result["tag"], only(result["data"], "id", "fun", "fun_args", "return", "success"), kept["count"], nothing


def down():
    wheel.cmd("key.gen_accept", ["gone"], print_event=False)
    soon = {"timeout": 1, "gather_job_timeout": 1}
    return (
        local.cmd("gon*", "test.ping", **soon),
        list(local.cmd_iter("gon*", "test.ping", **soon)),
        list(local.cmd_iter("gon*", "test.ping", expect_minions=True, **soon)),
    )


CASES = {
    "config": lambda: (opts["interface"], minion_opts["id"], opts["file_roots"]["base"] == [root + "/states"]),
    "cmd": lambda: sorted(local.cmd("web*", "test.ping").items()),
    "arguments": lambda: [
        only(result, "args") if not key else result["kwargs"][key]
        for result in [local.cmd("web1", "test.arg", ["1", 1.0, 2**60, {1: None}, "a=[1]"], kwarg={"b": "2"})["web1"]]
        for key in ("", "a", "b")
    ],
    "grain target": lambda: local.cmd("id:web2", "test.echo", ["é"], tgt_type="grain"),
    "list target": lambda: sorted(
        (key, str(value)[:36]) for key, value in local.cmd(["web1", "nosuch"], "test.ping", tgt_type="list").items()
    ),
    "several functions": lambda: sorted(local.cmd("web1", ["test.ping", "test.echo"], [[], ["x"]])["web1"].items()),
    "full_return": lambda: sorted(local.cmd("web1", "test.retcode", [3], full_return=True)["web1"].items()),
    "outputter": lambda: local.cmd("web1", "state.single", ["test.nop", "x"], full_return=True)["web1"]["out"],
    "no match": lambda: (
        local.cmd("db*", "test.ping"),
        local.cmd_async("db*", "test.ping"),
        list(local.cmd_iter("db*", "test.ping")),
    ),
    "cmd_iter": lambda: in_order(
        {key: sorted(value.items()) for key, value in item.items()} for item in local.cmd_iter("web*", "test.ping")
    ),
    "cmd_iter of a list": lambda: in_order(local.cmd_iter(["nosuch", "web1"], "test.ping", tgt_type="list"))[0],
    "cmd_batch": lambda: in_order(local.cmd_batch("web*", "test.echo", ["b"], batch="1")),
    "cmd_subset": lambda: list(local.cmd_subset("web*", "test.ping", subset=1).values()),
    "run_job": lambda: sorted(local.run_job("web1", "test.ping").items()),
    "get_cli_returns": later,
    "login": lambda: local.cmd("web1", "test.ping", **ops),
    "login, denied": lambda: local.cmd("web1", "cmd.run", ["id"], **ops),
    "login, wrong": lambda: local.cmd("web1", "test.ping", **{**ops, "password": "wrong"}),
    "runner": lambda: runner.cmd("manage.up", []),
    "runner, quietly": lambda: runner.cmd("salt.cmd", ["test.echo", "12"], print_event=False),
    "runner in full": lambda: only(
        runner.cmd("manage.up", print_event=False, full_return=True), "fun", "return", "success"
    ),
    "runner, missing": lambda: runner.cmd("no.such"),
    "runner login": lambda: runner.cmd_sync({"fun": "manage.up", **ops}),
    "runner_async": lambda: sorted(runner.cmd_async({"fun": "manage.up", **ops}).items()),
    "wheel": lambda: wheel.cmd("key.list", ["accepted"], print_event=False),
    "wheel, printed": lambda: wheel.cmd("key.name_match", kwarg={"match": "web1"}),
    "wheel login": lambda: only(
        wheel.cmd_sync({"fun": "key.name_match", "match": "web2", **ops})["data"], "return", "success", "user"
    ),
    "caller": lambda: (
        caller.cmd("test.ping"),
        caller.cmd("config.get", "set_by"),
        caller.cmd("cmd.run", cmd="echo a=b"),
    ),
    "caller's table": lambda: caller.sminion.functions["test.echo"]("a=b"),
    "caller, missing": lambda: caller.cmd("no.such"),
    "caller, failing": lambda: caller.cmd("cmd.run", "true", cwd="/no/such"),
    "events": events,
    "a minion that is down": down,
}
FAMILIES = (
    KeyError,
    salt.exceptions.AuthenticationError,
    salt.exceptions.AuthorizationError,
    salt.exceptions.CommandExecutionError,
)

outcomes = {}
for name, case in CASES.items():
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            outcome = repr(case())
        except FAMILIES as error:
            outcome = next(f"raises {family.__name__}" for family in FAMILIES if isinstance(error, family))
    outcomes[name] = re.sub(r"\d{20}", "JID", f"{printed.getvalue()}{outcome}")
print(json.dumps(outcomes, indent=2))
