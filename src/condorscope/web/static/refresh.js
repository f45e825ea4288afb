// Refreshes the page in place. Only what changed is touched, so focus, scrolling and
// open sections stay as they are.
{
  const main = document.querySelector("main");
  const contact = document.getElementById("contact");
  let lastContact = new Date();
  let timer;

  const patch = (shown, fresh) => {
    if (shown.nodeName !== fresh.nodeName || shown.id !== fresh.id) return shown.replaceWith(fresh);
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
    const [before, after] = [[...shown.childNodes], [...fresh.childNodes]];
    after.forEach((node, i) => (before[i] ? patch(before[i], node) : shown.append(node)));
    before.slice(after.length).forEach((node) => node.remove());
  };

  const locate = (root) => {
    const focused = document.activeElement;
    if (!root.contains(focused)) return null;
    if (focused.id) return `#${CSS.escape(focused.id)}`;
    return focused.href ? `a[href="${CSS.escape(focused.getAttribute("href"))}"]` : null;
  };

  const refresh = async () => {
    const patience = Math.max(5000, main.dataset.refresh * 2000);
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(patience) });
      // A job that has just left its queue is in the store a moment later.
      if (response.status === 404 && "mayLag" in main.dataset) return schedule();
      // The session has ended, or a share was taken back.
      if ([401, 403].includes(response.status)) return location.reload();
      if (!response.ok) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const focused = locate(main);
      patch(main, page.querySelector("main"));
      if (focused) main.querySelector(focused)?.focus({ preventScroll: true });
      dispatchEvent(new Event("refreshed"));
      lastContact = new Date();
      contact.hidden = true;
    } catch {
      contact.textContent =
        `Condorscope does not answer. These figures are from ${inPageZone(lastContact)}, ` +
        "and may no longer be true.";
      contact.hidden = false;
    }
    document.body.classList.toggle("out-of-contact", !contact.hidden);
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
