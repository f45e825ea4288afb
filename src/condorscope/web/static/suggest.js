// An input with data-suggest offers attributes' names as one types, and after == their values.
{
  const MOST = 12;
  const loaded = new Map();
  const list = document.body.appendChild(Object.assign(document.createElement("datalist"), { id: "suggestions" }));

  const known = (of) => {
    const address = `${document.documentElement.dataset.root}/api/v1/attributes?of=${of}`;
    if (!loaded.has(of)) loaded.set(of, fetch(address).then((r) => (r.ok ? r.json() : null), () => null));
    return loaded.get(of);
  };

  // Returns what has been typed of the last word, and all that could stand there.
  const choices = (text, kind, { fields, measures, attributes }) => {
    const names = Object.keys(attributes);
    const compared = text.match(/(\w+)\s*(?:==|!=|=\?=|=!=)\s*("[^"]*|[\w-]*)$/);
    if (compared) {
      const name = names.find((each) => each.toLowerCase() === compared[1].toLowerCase());
      return [compared[2], name ? attributes[name] : []];
    }
    const word = text.match(/\w*$/)[0];
    const before = text.slice(0, text.length - word.length);
    if (kind === "measure" && /(^|,)\s*$/.test(before)) {
      return [word, [...measures, "sum(", "mean(", "median(", "p90(", "min(", "max("]];
    }
    // A field stands by itself, and cannot be part of an expression.
    const takesField = kind === "measure" ? /(^|,)\s*[\w.]+\(\s*$/.test(before) : kind === "term" && !before.trim();
    return [word, takesField ? [...fields, ...names] : word ? names : []];
  };

  const suggest = async (input) => {
    const all = await known(input.dataset.of ?? "jobs");
    if (!all) return;
    const [typed, offered] = choices(input.value, input.dataset.suggest, all);
    const wanted = typed.replace(/^"/, "").toLowerCase();
    const place = (each) => each.replace(/^"/, "").toLowerCase().indexOf(wanted);
    const best = offered.filter((each) => place(each) >= 0).sort((a, b) => (place(a) > 0) - (place(b) > 0));
    const start = input.value.slice(0, input.value.length - typed.length);
    // A browser shows only the options whose value or label has the input's whole text.
    list.replaceChildren(...best.slice(0, MOST).map((each) => new Option(input.value, start + each)));
    for (const option of list.children) {
      if (option.value.toLowerCase().includes(input.value.toLowerCase())) option.textContent = "";
    }
  };

  for (const input of document.querySelectorAll("[data-suggest]")) {
    input.setAttribute("list", list.id);
    input.autocomplete = "off";
    for (const event of ["focus", "input"]) input.addEventListener(event, () => suggest(input));
  }
}
