// Tells the server the browser's time zone. It is loaded before the page is drawn, so that a first
// visit does not flash in UTC.
{
  const root = document.documentElement;
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `condorscope_zone=${zone}`;
  const isTold = () => document.cookie.split("; ").includes(cookie);
  if (zone && !isTold()) {
    document.cookie = `${cookie}; path=${root.dataset.root || "/"}; max-age=31536000; samesite=lax`;
    // With cookies off this would never end, and after a form it would send that form again.
    if (isTold() && zone !== root.dataset.browserZone && !("posted" in root.dataset)) location.reload();
  }

  // A refused form is shown on its page, which has another address than the form was sent to.
  if (root.dataset.address) history.replaceState(null, "", root.dataset.address);

  addEventListener("focusin", ({ target }) => {
    if (target.list?.id !== "zones" || target.list.children.length) return;
    target.list.append(...["UTC", ...Intl.supportedValuesOf("timeZone")].map((name) => new Option(name)));
  });
}

// Writes a time in the page's zone, for other scripts. Swedish orders a date as the pages do.
const inPageZone = (time) =>
  time.toLocaleString("sv", { timeZone: document.documentElement.dataset.zone, timeZoneName: "short" });
