// Refreshes the page in place. Only what changed is touched, so focus, scrolling, typed text and
// open sections stay as they are. A script can skip one refresh by cancelling the event "refreshing".
{
  const main = document.querySelector("main");
  const contact = document.getElementById("contact");
  // How long a job that has just left its queue may take to reach the store.
  const LAG_MILLISECONDS = 60_000;
  let lastContact = new Date();
  let timer;

  const idOf = (node) => node.getAttribute?.("id");

  // An element with an id is matched by it, so that it survives when a notice appears before it.
  const patchChildren = (shown, fresh) => {
    const wanted = new Set([...fresh.children].map(idOf));
    const byId = new Map([...shown.children].filter(idOf).map((element) => [idOf(element), element]));
    for (const [id, element] of byId) if (!wanted.has(id)) element.remove();
    let next = shown.firstChild;
    const take = () => {
      const taken = next;
      next = next.nextSibling;
      return taken;
    };
    for (const node of [...fresh.childNodes]) {
      const same = byId.get(idOf(node));
      if (same) {
        byId.delete(idOf(node));
        while (next && !idOf(next)) take().remove();
        patch(next === same ? take() : shown.insertBefore(same, next), node);
      } else if (next && !idOf(next) && !idOf(node)) patch(take(), node);
      else shown.insertBefore(node, next);
    }
    while (next) take().remove();
  };

  const patch = (shown, fresh) => {
    if (shown.nodeName !== fresh.nodeName) return shown.replaceWith(fresh);
    if (shown.nodeType !== Node.ELEMENT_NODE) {
      if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
      return;
    }
    // A script draws what is in it, from its data.
    if (shown.hasAttribute("data-own-content") && fresh.hasAttribute("data-own-content")) {
      return Object.assign(shown.dataset, fresh.dataset);
    }
    for (const name of shown.getAttributeNames()) {
      if (!fresh.hasAttribute(name) && name !== "open") shown.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (shown.getAttribute(name) !== value && name !== "open") shown.setAttribute(name, value);
    }
    patchChildren(shown, fresh);
  };

  const locate = (root) => {
    const focused = document.activeElement;
    if (!root.contains(focused)) return null;
    if (focused.id) return `#${CSS.escape(focused.id)}`;
    return focused.href ? `a[href="${CSS.escape(focused.getAttribute("href"))}"]` : null;
  };

  const show = (fresh) => {
    const focused = locate(main);
    patch(main, fresh);
    if (focused) main.querySelector(focused)?.focus({ preventScroll: true });
    dispatchEvent(new Event("refreshed"));
    lastContact = new Date();
    contact.hidden = true;
  };

  const warn = (cause) => {
    contact.textContent = `${cause} These figures are from ${inPageZone(lastContact)}, and may no longer be true.`;
    contact.hidden = false;
  };

  const renew = async () => {
    const patience = Math.max(5000, main.dataset.refresh * 2000);
    const response = await fetch(location.href, { signal: AbortSignal.timeout(patience) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // A proxy's own error page has no such element.
    const fresh = page.querySelector("main#content");
    // The session has ended, or a share was taken back. The server's page says which.
    if ([401, 403].includes(response.status) || (fresh && "noLongerShared" in fresh.dataset)) return location.reload();
    if (!fresh) throw new Error(response.statusText);
    if (response.ok) return show(fresh);
    const isOnItsWay = "mayLag" in main.dataset && new Date() - lastContact < LAG_MILLISECONDS;
    if (response.status === 404 && isOnItsWay) contact.hidden = true;
    else warn(fresh.querySelector(".message")?.textContent ?? "Condorscope cannot renew this page.");
  };

  const refresh = async () => {
    if (dispatchEvent(new Event("refreshing", { cancelable: true }))) {
      await renew().catch(() => warn("Condorscope does not answer."));
      document.body.classList.toggle("out-of-contact", !contact.hidden);
    }
    schedule();
  };

  // The next refresh waits for the last one, and none runs in a hidden tab.
  const schedule = () => {
    clearTimeout(timer);
    if (!main.dataset.refresh || document.hidden) return;
    const waiting = main.querySelector(".state.waiting");
    timer = setTimeout(refresh, waiting ? 1000 : main.dataset.refresh * 1000);
  };

  document.addEventListener("visibilitychange", () => {
    clearTimeout(timer);
    if (!document.hidden && main.dataset.refresh) refresh();
  });
  schedule();
}
