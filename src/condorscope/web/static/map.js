// The map of contributors, on a canvas, in Miller's projection.
{
  const root = document.getElementById("map");
  const canvas = root.querySelector("canvas");
  const pen = canvas.getContext("2d");
  const CREDIT = "Made with Natural Earth";
  const down = (latitude) => (-225 / Math.PI) * Math.log(Math.tan(Math.PI / 4 + (latitude * Math.PI) / 450));
  const markers = [...root.querySelectorAll("[data-latitude]")].map((card) => ({
    card,
    x: Number(card.dataset.longitude),
    y: down(Number(card.dataset.latitude)),
    isKnown: "size" in card.dataset,
    size: Number(card.dataset.size ?? 0),
  }));
  const largest = Math.max(1e-9, ...markers.map((marker) => marker.size));
  const radius = (marker) => (marker.isKnown ? Math.max(4, 26 * Math.sqrt(marker.size / largest)) : 8);
  const layers = {};
  // The middle in degrees, and pixels a degree.
  let view;

  const colour = (name) => {
    canvas.style.color = `var(--${name})`;
    return getComputedStyle(canvas).color;
  };
  const onScreen = ({ x, y }) => [
    canvas.clientWidth / 2 + (x - view.x) * view.scale,
    canvas.clientHeight / 2 + (y - view.y) * view.scale,
  ];

  const drawLand = () => {
    pen.save();
    pen.translate(...onScreen({ x: 0, y: 0 }));
    pen.scale(view.scale, view.scale);
    pen.lineWidth = 0.6 / view.scale;
    for (const [name, fill, stroke] of [["countries", "card", "rest"], ["states", null, "line"], ["lakes", "sea", "rest"]]) {
      if (!layers[name]) continue;
      pen.strokeStyle = colour(stroke);
      if (fill) pen.fillStyle = colour(fill);
      if (fill) pen.fill(layers[name], "evenodd");
      pen.stroke(layers[name]);
    }
    pen.restore();
  };

  const drawNames = (ordered) => {
    const taken = [];
    pen.fillStyle = colour("text");
    for (const marker of ordered) {
      const [x, y] = onScreen(marker);
      const box = { left: x + radius(marker) + 4, y, width: pen.measureText(marker.card.dataset.name).width };
      const hides = (o) => Math.abs(o.y - y) < 15 && o.left < box.left + box.width && box.left < o.left + o.width;
      if (x < 0 || y < 0 || x > canvas.clientWidth || y > canvas.clientHeight || taken.some(hides)) continue;
      if (taken.push(box) > 15) break;
      pen.fillText(marker.card.dataset.name, box.left, y + 4);
    }
  };

  const draw = (density = devicePixelRatio) => {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [width * density, height * density];
    pen.scale(density, density);
    pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
    pen.fillStyle = colour("sea");
    pen.fillRect(0, 0, width, height);
    drawLand();
    const ordered = markers.toSorted((a, b) => b.size - a.size);
    for (const marker of ordered) {
      pen.beginPath();
      pen.arc(...onScreen(marker), radius(marker), 0, 2 * Math.PI);
      pen.fillStyle = pen.strokeStyle = colour(!marker.card.hidden ? "held" : marker.isKnown ? "allocated" : "text");
      pen.setLineDash(marker.isKnown ? [] : [3, 3]);
      pen.stroke();
      pen.globalAlpha = marker.isKnown ? 0.55 : 0;
      pen.fill();
      pen.globalAlpha = 1;
    }
    drawNames(ordered);
    const lines = [...wrapped(root.dataset.caption, width), CREDIT];
    const top = height - 16 * lines.length - 6;
    pen.fillStyle = colour("card");
    pen.fillRect(0, top, width, height - top);
    pen.fillStyle = colour("quiet");
    lines.forEach((line, i) => pen.fillText(line, 0, top + 18 + 16 * i));
  };

  // A canvas does not break lines by itself.
  const wrapped = (text, width) => {
    const lines = [];
    for (const word of text.split(" ")) {
      const longer = `${lines.at(-1)} ${word}`;
      if (lines.length && pen.measureText(longer).width <= width) lines[lines.length - 1] = longer;
      else lines.push(word);
    }
    return lines;
  };

  const show = (x, y, scale) => {
    const within = (value, low, high) => Math.min(high, Math.max(low, value));
    view = { x: within(x, -180, 180), y: within(y, -120, 80), scale: within(scale, canvas.clientWidth / 380, 400) };
    history.replaceState(null, "", `#${[view.x, view.y, view.scale].map((n) => n.toFixed(2))}`);
    draw();
  };

  const fit = () => {
    if (!markers.length) return show(0, -20, 0);
    const [xs, ys] = [markers.map((m) => m.x), markers.map((m) => m.y)];
    const middle = (all) => (Math.min(...all) + Math.max(...all)) / 2;
    const extent = (all) => 1.4 * (Math.max(...all) - Math.min(...all)) + 18;
    show(middle(xs), middle(ys), Math.min(canvas.clientWidth / extent(xs), canvas.clientHeight / extent(ys)));
  };

  // The point that is dx, dy from the middle stays where it is.
  const zoom = (factor, dx = 0, dy = 0) => {
    const shift = (1 - 1 / factor) / view.scale;
    show(view.x + dx * shift, view.y + dy * shift, view.scale * factor);
  };
  const move = (dx, dy) => show(view.x + dx / view.scale, view.y + dy / view.scale, view.scale);

  const choose = (isChosen) => {
    for (const marker of markers) marker.card.hidden = !isChosen(marker);
    draw();
  };

  const save = () => {
    draw(2);
    Object.assign(document.createElement("a"), { href: canvas.toDataURL("image/png"), download: "contributors.png" }).click();
    draw();
  };

  const actions = { in: () => zoom(1.6), out: () => zoom(1 / 1.6), fit, save };
  for (const button of root.querySelectorAll("[data-do]")) button.onclick = actions[button.dataset.do];
  for (const link of document.querySelectorAll("[data-marker]")) {
    link.onclick = (event) => {
      event.preventDefault();
      const chosen = markers[link.dataset.marker];
      show(chosen.x, chosen.y, view.scale);
      choose((marker) => marker === chosen);
      chosen.card.querySelector("a").focus();
    };
  }

  let drag;
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    drag = { x: event.clientX, y: event.clientY, distance: 0 };
  };
  canvas.onpointermove = (event) => {
    if (!drag) return;
    const [dx, dy] = [drag.x - event.clientX, drag.y - event.clientY];
    drag = { x: event.clientX, y: event.clientY, distance: drag.distance + Math.hypot(dx, dy) };
    move(dx, dy);
  };
  canvas.onpointercancel = () => (drag = null);
  canvas.onpointerup = (event) => {
    // Markers at one place all answer.
    const isUnder = (marker) => {
      const [x, y] = onScreen(marker);
      return Math.hypot(x - event.offsetX, y - event.offsetY) <= radius(marker) + 3;
    };
    if (drag?.distance < 5) choose(isUnder);
    drag = null;
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    zoom(event.deltaY < 0 ? 1.25 : 0.8, event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2);
  };
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: [-60, 0], ArrowRight: [60, 0], ArrowUp: [0, -60], ArrowDown: [0, 60] }[event.key];
    const action = { "+": actions.in, "=": actions.in, "-": actions.out, Escape: () => choose(() => false) }[event.key];
    if (!(step || action) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    step ? move(...step) : action();
  };
  for (const event of ["themed", "resize"]) addEventListener(event, () => draw());

  const asked = location.hash.slice(1).split(",").map(Number);
  asked.length === 3 && asked.every(Number.isFinite) ? show(...asked) : fit();

  // A ring is its steps east and north, in whole units.
  fetch(new URL("outlines.json", document.currentScript.src))
    .then((response) => response.json())
    .then(({ unit, rings }) => {
      for (const [name, own] of Object.entries(rings)) {
        layers[name] = new Path2D();
        for (const steps of own) {
          for (let [i, x, y] = [0, 0, 0]; i < steps.length; i += 2) {
            layers[name][i ? "lineTo" : "moveTo"]((x += steps[i]) * unit, down((y += steps[i + 1]) * unit));
          }
        }
      }
      root.dataset.drawn = "";
      draw();
    });
}
