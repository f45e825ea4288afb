"""Why a source gave no answer, and what to do about it."""

from dataclasses import dataclass
from enum import StrEnum


class Cause(StrEnum):
    """The kinds of failure that have advice of their own. The values appear in JSON and metrics."""

    STARTING = "starting"
    NO_CONFIGURATION = "no_configuration"
    NAME_LOOKUP = "name_lookup"
    REFUSED = "refused"
    UNREACHABLE = "unreachable"
    TIMED_OUT = "timed_out"
    AUTHENTICATION = "authentication"
    NOT_ADVERTISED = "not_advertised"
    REFILLING = "refilling"
    OVERDUE = "overdue"
    NOT_RECORDED = "not_recorded"
    CRASHED = "crashed"
    TOO_LARGE = "too_large"
    SCHEDD_DOWN = "schedd_down"
    NOT_OFFERED = "not_offered"
    FILE = "file"
    DISK_FULL = "disk_full"
    STORE = "store"
    PROMETHEUS = "prometheus"
    NO_CONNECTION = "no_connection"
    CERTIFICATE = "certificate"
    CREDENTIALS = "credentials"
    REJECTED = "rejected"
    NO_READER = "no_reader"
    TOKEN_FILE = "token_file"
    TOKEN_EXPIRED = "token_expired"
    TOKEN_REFUSED = "token_refused"
    AGENT = "agent"
    OTHER = "other"


_NEW_TOKEN = (
    "Ask the pool's admin for a new one (`condor_token_create -identity NAME -authz READ`), and "
    "save it in the pool's `token_file`."
)

_WORDING = {
    Cause.STARTING: ("no answer yet", "Wait for the first query to end."),
    Cause.NO_CONFIGURATION: (
        "no configuration",
        "Name a collector with --pool HOST[:PORT], or point CONDOR_CONFIG at an HTCondor "
        "configuration that sets COLLECTOR_HOST. To look around with no pool, "
        "run `condorscope serve --demo`.",
    ),
    Cause.NAME_LOOKUP: (
        "name lookup failed",
        "Check the spelling of the host, and that this machine's DNS knows it.",
    ),
    Cause.REFUSED: (
        "connection refused",
        "Nothing listens there. Check the port, and that the daemon runs.",
    ),
    Cause.UNREACHABLE: (
        "unreachable",
        "Check the route and firewalls between this machine and the daemon's port.",
    ),
    Cause.TIMED_OUT: (
        "timed out",
        "The daemon is stopped or overloaded, or a firewall drops the connection. "
        "If it is only slow, raise the `deadline` and `interval` settings.",
    ),
    Cause.AUTHENTICATION: (
        "authentication failed",
        "Ask the pool's admin for a token (`condor_token_create -identity NAME -authz READ`) and "
        "save it, with mode 0600, in ~/.condor/tokens.d (for root, /etc/condor/tokens.d). "
        "ALLOW_READ on the daemon must admit that identity.",
    ),
    Cause.NOT_ADVERTISED: (
        "not in the collector",
        "Check that the schedd runs, and that its name is as `condor_status -schedd` prints it.",
    ),
    Cause.REFILLING: (
        "collector restarted",
        "Wait: every startd reports again within five minutes.",
    ),
    Cause.OVERDUE: (
        "no recent answer",
        "A query is still under way. If this lasts, the daemon or this machine is overloaded.",
    ),
    Cause.NOT_RECORDED: (
        "not in the dumps",
        "Add a --replay file saved from `condor_status -long` or `condor_q -allusers -long`.",
    ),
    Cause.CRASHED: (
        "worker process died",
        "It is replaced at once. If this repeats, check this machine's free memory and the log.",
    ),
    Cause.TOO_LARGE: ("needs too much memory", "Raise the `worker_memory_mb` setting."),
    Cause.SCHEDD_DOWN: (
        "its schedd is down",
        "Jobs that finish meanwhile are read once it answers.",
    ),
    Cause.NOT_OFFERED: (
        "the schedd keeps none",
        "Set HISTORY in the schedd's configuration.",
    ),
    Cause.FILE: (
        "a file cannot be read",
        "Check the path in `history.files`, and that this user may read it.",
    ),
    Cause.DISK_FULL: (
        "the disk is full",
        "Free some space there. Nothing stored is lost, and finished jobs are then read on "
        "from where they stopped, as long as the schedds still have them.",
    ),
    Cause.STORE: (
        "the store failed",
        "Check the data folder's disk and permissions. `condorscope verify` finds damaged files.",
    ),
    Cause.PROMETHEUS: (
        "Prometheus gives no result",
        "Check that it runs, and the `hosts` settings.",
    ),
    Cause.NO_CONNECTION: ("no connection", "Check that the server runs, and its address."),
    Cause.CERTIFICATE: (
        "its certificate is not trusted",
        "Name the CA that signed it as `ca_file`, and use a host name that it covers.",
    ),
    Cause.CREDENTIALS: (
        "access denied",
        "Check `username` and `password_file`, and what that user may do there.",
    ),
    Cause.REJECTED: ("the server refused it", "Read that server's log, and check its free space."),
    Cause.NO_READER: (
        "nothing reads it",
        "Start the reader, such as Logstash. The jobs wait in the store meanwhile.",
    ),
    Cause.TOKEN_FILE: (
        "its token cannot be read",
        "Check the pool's `token_file`. It holds what `condor_token_create` printed.",
    ),
    Cause.TOKEN_EXPIRED: ("its token has expired", _NEW_TOKEN),
    Cause.TOKEN_REFUSED: (
        "its token was refused",
        "The network is fine. The token is another pool's, or revoked, or ALLOW_READ does not "
        f"admit it. {_NEW_TOKEN}",
    ),
    Cause.AGENT: ("its agent gives no answer", "Check `condorscope agent` on that access point."),
    Cause.OTHER: ("failed", "Run `condorscope doctor`, and read the daemon's own log."),
}


@dataclass(frozen=True)
class Failure:
    """One failure of a source: its cause, and what is known of this instance."""

    cause: Cause
    detail: str = ""

    @property
    def summary(self) -> str:
        return _WORDING[self.cause][0]

    @property
    def advice(self) -> str:
        return _WORDING[self.cause][1]

    def __str__(self) -> str:
        return f"{self.summary}: {self.detail}" if self.detail else self.summary
