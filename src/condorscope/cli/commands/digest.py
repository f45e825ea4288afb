"""`condorscope digest`"""

from typing import Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import coloured, print_json, printable
from condorscope.model.errors import UserError


def digest(
    since: options.Since = None,
    until: options.Until = None,
    send: Annotated[
        bool,
        typer.Option("--send", help="Send the digest to its addresses now. Only an admin may."),
    ] = False,
    as_json: options.AsJson = False,
    pool: options.Pools = None,
    data: options.Data = None,
    server: options.Server = None,
    deadline: options.Deadline = None,
    config: options.ConfigFile = None,
) -> None:
    """Sum up the pool's last day, as in the morning mail.

    The digest covers use, problems, waits, failures and waste. By default, it is for the last 24
    hours, or for the last week if the digest is set to be weekly.
    """
    from condorscope.cli.connection import connect
    from condorscope.collect.once.scope import ReadScope
    from condorscope.connection.target import Target
    from condorscope.problems.digest.content import asked_period
    from condorscope.problems.digest.figures import Digest, DigestDelivery
    from condorscope.problems.digest.wording import digest_letter

    target = Target.of({"pool": pool, "data": data, "server": server, "deadline": deadline}, config)
    start, end = asked_period(target.settings, since, until)
    asked = {"since": since, "until": until}
    # The period before is read too, to compare with.
    with connect(target, ReadScope(max(0, 2 * start - end), attempts="in range")) as client:
        if send:
            sent = client.call(list[DigestDelivery], "POST", "/api/v1/digest/send", asked)
        else:
            found = client.get(Digest, "digest", **asked)
    if as_json:
        print_json(sent if send else found)
    elif send:
        for each in (each for each in sent if not each.failure):
            print(printable(f"Sent to the {each.to}."))
    else:
        letter = digest_letter(found)
        print(coloured(letter.title, "bold"))
        print(*map(printable, letter.text(None).splitlines()), sep="\n")
    if send and (failed := [each for each in sent if each.failure]):
        raise UserError(" ".join(f"Not sent to the {each.to}: {each.failure}." for each in failed))
