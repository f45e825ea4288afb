"""Suggestions on who is told, and who can sign in."""

from condorscope.analysis.setup.suggestion import Install, SetupStep, Suggestion


def notices(install: Install) -> Suggestion | None:
    if install.settings.notify.all_urls:
        return None
    address = "mailto://mail.example.org?from=scope@example.org&to=ops@example.org"
    return Suggestion(
        "notices",
        "The server tells nobody of problems, such as a schedd that is down.",
        [install.add_settings("notify", urls=[address])],
        "notices.md",
    )


def public_url(install: Install) -> Suggestion | None:
    settings = install.settings
    if not settings.notify.all_urls or settings.notify.public_url:
        return None
    if not settings.listens_on_loopback:
        return None
    return Suggestion(
        "public_url",
        f"Links in notices lead to {settings.listen}, which works only on this host.",
        [install.add_settings("notify", public_url="https://scope.example.org")],
        "notices.md",
    )


def digest(install: Install) -> Suggestion | None:
    if install.settings.digest.every or not install.settings.notify.urls:
        return None
    return Suggestion(
        "digest",
        "You get no morning digest of the pool's use, failures and problems.",
        [install.add_settings("digest", every="day")],
        "digest.md",
    )


def sign_in(install: Install) -> Suggestion | None:
    # An admin who wrote `access = "local"` has chosen it.
    if "access" in install.settings.model_fields_set:
        return None
    return Suggestion(
        "sign_in",
        "Nobody signs in, so the pages are only for this host, and each of its users sees all.",
        [
            install.add_settings("", access="users"),
            install.add_settings("sign_in", admins=["admin"]),
            SetupStep("shell", "As the server's account, run", ["condorscope user add admin"]),
        ],
        "access.md",
    )


def user_notices(install: Install) -> Suggestion | None:
    settings = install.settings
    has_a_way = settings.user_notices.mail_server or settings.user_notices.webhooks
    if has_a_way or settings.access not in ("users", "proxy"):
        return None
    step = install.add_settings(
        "user_notices",
        mail_server="mailto://mail.example.org?from=scope@example.org",
        mail_domains=["example.org"],
    )
    return Suggestion(
        "user_notices",
        "Users cannot be told when their workflows end or their jobs are held.",
        [step],
        "user-notices.md",
    )
