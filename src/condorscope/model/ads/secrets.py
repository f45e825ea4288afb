"""What is taken out of an ad before it is stored or shown."""

import re
from dataclasses import replace

import pyarrow.compute as pc

from condorscope.model.ads.texts import AdTexts, Attribute, characters_of

_SECRET = re.compile(
    r"(child|paired|remote|last)?claimid(s|list)?|capability|transferkey|_condor_priv.*"
    r"|.*(password|passwd|secret|api_?key|(access|auth|bearer|refresh)_?token)",
    re.IGNORECASE,
)
_ENVIRONMENT = re.compile(r"(orig_?)?env(ironment)?", re.IGNORECASE)
# Only the characters of a URL are replaced, so that the value keeps its quotes.
_URL_SECRETS = (
    (r"(://[^/:@\s\"\\]*):[^/@\s\"\\]+@", r"\1:HIDDEN@"),
    (r"(?i)([?&][\w-]*(?:token|authz|signature|sig|key|password)=)[^&,;\s\"\\]+", r"\1HIDDEN"),
)


def is_environment(name: str) -> bool:
    return _ENVIRONMENT.fullmatch(name) is not None


def is_hidden(name: str, with_environment: bool = False) -> bool:
    """Tells whether an attribute may hold a secret. The environment does, unless it is wanted."""
    return _SECRET.fullmatch(name) is not None or (is_environment(name) and not with_environment)


def without_secrets(ads: AdTexts, with_environment: bool = False) -> AdTexts:
    """Drops the attributes that may hold secrets, and hides passwords and tokens in URLs."""

    def cleaned(attribute: Attribute) -> Attribute | None:
        if is_hidden(attribute.name, with_environment):
            return None
        values = attribute.values
        if b"://" in characters_of(values):
            for pattern, replacement in _URL_SECRETS:
                values = pc.replace_substring_regex(values, pattern, replacement)
        return replace(attribute, values=values)

    return ads.rewritten(cleaned)
