"""What can be wrong with how a page looks in a browser."""

LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 360, "height": 740}

_OVERFLOWS = """() => [...document.querySelectorAll("html, .scroll:has(> table), .card")]
    .filter(box => box.scrollWidth > box.clientWidth + 1)
    .map(box => `${box.id || box.cloneNode().outerHTML} is too wide`)"""
_OVERLAPS = """() => [...document.querySelectorAll(".xaxislayer-above, .axis, .plot, .bars svg")]
    .flatMap(axis => {
        const labels = [...axis.querySelectorAll("span, text")];
        const overlap = (a, b) =>
            a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1;
        return labels.flatMap((one, i) => labels.slice(0, i)
            .filter(other => overlap(one.getBoundingClientRect(), other.getBoundingClientRect()))
            .map(other => `${one.textContent} overlaps ${other.textContent}`));
    })"""
# What a log or an ad says is not the page's to change.
_TIMES_IN_UTC = r"""() => {
    const page = document.body.cloneNode(true);
    page.querySelectorAll("pre, code, script").forEach(quoted => quoted.remove());
    const tips = [...page.querySelectorAll("[title]")].map(each => each.title);
    const text = [document.title, page.textContent, ...tips].join(" ");
    return text.match(/.{0,40}(\d:\d\d UTC|\(UTC\)|in UTC)/g) ?? [];
}"""
_IS_DRAWN = """() => [...document.querySelectorAll("[data-chart]")].every(
    chart => chart.layout?.width === chart.clientWidth)"""


def set_browser_zone(page, zone):
    session = page.context.new_cdp_session(page)
    session.send("Emulation.setTimezoneOverride", {"timezoneId": zone})


def resize(page, screen):
    """Changes the size of the window, and waits until the page has followed."""
    page.set_viewport_size(screen)
    page.evaluate("new Promise(requestAnimationFrame)")
    assert page.evaluate(_IS_DRAWN)


def overflows(page):
    return page.evaluate(_OVERFLOWS)


def overlapping_labels(page):
    return page.evaluate(_OVERLAPS)


def times_in_utc(page):
    return page.evaluate(_TIMES_IN_UTC)
