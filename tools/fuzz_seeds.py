"""A sound input of each kind, for the fuzzer to start from."""

import json

from tests.support.ads import Expr, as_history, as_long, finished, job

_EVENTS = """000 (8.000.000) 2026-03-28 10:00:00 Job submitted from host: <127.0.0.1:9618>
    DAG Node: A
...
001 (8.000.000) 03/28 10:01:00 Job executing on host: <127.0.0.1:9618?alias=n1>
\tSlotName: slot1@n1
\tCpus = 1
...
012 (8.000.000) 2026-03-28 10:02:00 Job was held.
\tOver memory
\tCode 34 Subcode 0
...
005 (8.000.000) 2026-03-28 10:05:00 Job terminated.
\t(1) Normal termination (return value 1)
\t\tUsr 0 00:00:09, Sys 0 00:00:01  -  Run Remote Usage
\tPartitionable Resources :    Usage  Request Allocated
\t   Memory (MB)          :        3      128       128
...
016 (8.000.000) 2026-03-28 10:06:00 POST Script terminated.
\t(1) Normal termination (return value 0)
    DAG Node: A
...
"""
_EVENT = {"EventTypeNumber": 5, "Cluster": 1, "Proc": 0, "EventTime": "2026-03-28T10:00:00"}
_ENDED = {"TerminatedNormally": True, "ReturnValue": 0, "RunRemoteUsage": "Usr 0 00:00:09"}
_STARTED = {"EventTypeNumber": 1, "SlotName": "s@n", "ExecuteProps": {"Cpus": 1}}
DAG_FILES = {
    "": "JOB A a\nJOB B b DIR d\nSUBDAG EXTERNAL C x.dag\nPARENT A CHILD B C\nRETRY A 2\n"
    "SCRIPT POST A p\nCATEGORY A c\nMAXJOBS c 1\nNODE_STATUS_FILE x.dag.status\n",
    ".nodes.log": _EVENTS,
    ".dagman.out": "03/28/26 10:00:00 ** condor_scheduniv_exec.7.0 (CONDOR_DAGMAN) STARTING UP\n"
    "03/28/26 10:00:01 Event: ULOG_SUBMIT for HTCondor Node A (8.0.0) {03/28/26 10:00:00}\n"
    "03/28/26 10:05:00 Node A job proc (8.0.0) failed with status 1.\n"
    "03/28/26 11:00:00 **** x (condor_DAGMAN) pid 9 EXITING WITH STATUS 1\n",
    ".rescue001": "# Nodes that failed: 1\n#   B,<ENDLIST>\nDONE A\n",
    ".status": 'DagStatus = 6;\nNode = "A";\nNodeStatus = 5;\nStatusDetails = "";\n'
    'RetryCount = 0;\nType = "StatusEnd";\n',
}
EXTREMES = [
    *("0", "-1", "0001", "99", "9999", "1e308", "1e999", "-0.0", "1.5", "9" * 12, "9" * 19),
    *("9" * 400, "9" * 5000, "NaN", "Infinity", "\u0663", "\u00b2", "null", "true", "undefined"),
    *('""', '"\\"', '"\\ud800"', '"\\u0000"', '"#"', '"/Expr(1 +)/"', '"/Expr(A)/"', "[]", "{}"),
    *("[a = 1]", '{"a": [1]}', "[" * 900 + "]" * 900, "(" * 900 + "1" + ")" * 900, "1/0"),
]
SEEDS = {
    "ads": [
        as_history([finished(RequestMemory=Expr("ifThenElse(MemoryUsage > 1, 2 * A, 3)"))]),
        as_long([job(), finished()]),
        as_long([finished()], "*** EPOCH RunInstanceId=0 CurrentTime=1700000000"),
        json.dumps([finished() | {"A": "/Expr(B + 1)/", "L": [1, {"x": 2.5}]}], indent=1),
        '<classads><c><a n="ClusterId"><i>1</i></a><a n="ProcId"><r>0</r></a>'
        '<a n="JobStatus"><e>2+2</e></a><a n="L"><l><b v="t"/><s>x</s></l></a></c></classads>',
        _EVENTS,
        f"{json.dumps(_EVENT | _STARTED)}\n{json.dumps(_EVENT | _ENDED)}\n",
    ],
    "dag": ["\f".join(DAG_FILES.values())],
    "constraint": [
        'Owner == "bob" && (ExitCode != 0 || !isUndefined(MY.Args)) && -RequestCpus * 2.5e1 % 3',
        'regexp("^(a|b)+\\\\d{1,3}$", Cmd, "i") || member(ProcId, {1, 2}) =?= true',
    ],
    "lists": [
        "name,cores\nnode[01-03,7].example.org, 8, maintenance # spare\n",
        'kind,name,label,institution,lat,lon\nsite,A,"B",Campus,43.1 N,-89.4\n',
        '[sites.A]\ninstitution = "Campus"\nlatitude = 43.1\n[projects.P]\nfield = "Physics"\n',
    ],
    "settings": [
        'interval = 15\nlisten = "[::1]:1"\npools = ["a=b:1,c"]\n[hosts]\ntargets = ["n[1-2]:9"]\n'
        'prometheus = "http://h:1"\n[accounting]\ntime_zone = "Europe/Berlin"\n'
        '[sign_in]\nproxies = ["10.0.0.0/8"]\n[machines]\nretired = ["n[1-2]"]\n'
        '[[gauges]]\nname = "g"\nads = "jobs"\nsum = "1 + A"\nby = ["Owner"]\n'
    ],
    "short_texts": [
        "0, GPU-1a, NVIDIA A100, 40960, 1024, 39936, 7, 40, 55.5\n",
        "GPU 0: A100 (UUID: GPU-1a)\n  MIG 1g.5gb Device 0: (UUID: MIG-2b)\n",
        "<[::1]:9618?addrs=10.0.0.1-9618+[--1]-2&sock=a>",
        'node_load1{a="b"} 1.5e3 17\n',
        "2026-03-28T14:00+01:00",
    ],
}
SEEDS["records"] = SEEDS["ads"]
