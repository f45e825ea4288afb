"""Single ads, as the bindings or the demo give them, turned into `AdTexts`."""

import re
from collections.abc import Sequence

import classad2

from condorscope.model.ads.ad import Ad, PlainAd
from condorscope.model.ads.texts import AdTexts
from condorscope.sources.classad.expressions import BoundAd, unwrapped
from condorscope.sources.classad.literals import NAME, one_line, written_ad
from condorscope.sources.files.long_format import parse_long


def texts_of(ads: Sequence[Ad]) -> AdTexts:
    """Converts single ads to `AdTexts`, without evaluating them."""
    bound = [ad.classad for ad in ads if isinstance(ad, BoundAd)]
    if bound and len(bound) == len(ads):
        block, problems = parse_long("\n".join(map(_long_format, bound)).encode(), is_last=False)
        if not problems and len(block.ads) == len(ads):
            return block.ads
    return AdTexts.from_dicts(list(map(written_values, ads)))


def _printed(ad: classad2.ClassAd) -> str:
    try:
        return str(ad.printOld())
    except UnicodeDecodeError as error:
        return error.object.decode(errors="backslashreplace")


def _long_format(ad: classad2.ClassAd) -> str:
    text = _printed(ad)
    # A line break within a string is printed as it is, and could pass for another attribute.
    if text.count("\n") == len(ad) and "\r" not in text:
        return text
    return "".join(f"{name} = {value}\n" for name, value in _one_by_one(ad).items())


def _one_by_one(ad: classad2.ClassAd) -> dict[str, str]:
    values = {}
    for name in ad:
        if re.fullmatch(NAME, name):
            printed = _printed(classad2.ClassAd({"A": ad.lookup(name)}))
            values[name] = one_line(printed.removeprefix("A = ").removesuffix("\n"))
    return values


def written_values(ad: Ad) -> dict[str, str]:
    """Returns each attribute of an ad as its text in the long format."""
    if isinstance(ad, PlainAd):
        return written_ad(unwrapped(ad))
    if isinstance(ad, BoundAd):
        return _one_by_one(ad.classad)
    raise TypeError(f"{type(ad).__name__} cannot be written")


def bound_ad(values: dict[str, str]) -> BoundAd:
    """Parses attributes' texts in the long format into an ad that can be evaluated."""
    text = "".join(f"{name} = {value}\n" for name, value in values.items())
    return BoundAd(classad2.parseOne(text, classad2.ParserType.Old) if text else classad2.ClassAd())


def bound_ads(ads: AdTexts) -> list[BoundAd]:
    """Converts `AdTexts` to single ads that can be evaluated."""
    texts = ads.long_format().decode().split("\n\n")[: len(ads)]
    return [BoundAd(classad2.parseOne(text + "\n", classad2.ParserType.Old)) for text in texts]
