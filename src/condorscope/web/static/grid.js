// Draws a square for each node of a workflow, stage by stage, and lets one be picked.
{
  const frame = document.getElementById("grid");
  const [canvas, cursor, tip] = ["canvas", ".cursor", ".tip"].map((s) => frame.querySelector(s));
  const HEADING = 22;
  let data, cell, across, current;

  const draw = () => {
    data = JSON.parse(document.getElementById("grid-data").textContent);
    const width = frame.clientWidth;
    const total = data.stages.reduce((sum, stage) => sum + stage.codes.length, 0);
    cell = Math.max(3, Math.min(18, Math.floor(Math.sqrt((width * 500) / (total || 1)))));
    across = Math.floor(width / cell);
    let height = 0;
    for (const stage of data.stages) {
      stage.top = height + HEADING;
      height = stage.top + Math.ceil(stage.codes.length / across) * cell;
    }
    const scale = height > 8000 ? 1 : devicePixelRatio;
    Object.assign(canvas, { width: width * scale, height: height * scale });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const resolve = (name) => {
      canvas.style.color = `var(--${name})`;
      return getComputedStyle(canvas).color;
    };
    const pen = canvas.getContext("2d");
    pen.scale(scale, scale);
    const colours = data.statuses.map((status) => resolve(`node-${status}`));
    // Like neighbours are filled as one bar, and the lines between squares are cut out afterwards.
    for (const { codes, top } of data.stages) {
      const rows = Math.ceil(codes.length / across);
      for (let first = 0, n = 1; n <= codes.length; n++) {
        if (codes[n] === codes[first] && n % across) continue;
        pen.fillStyle = colours[codes[first]];
        pen.fillRect((first % across) * cell, top + Math.floor(first / across) * cell, (n - first) * cell, cell - 1);
        first = n;
      }
      for (let column = 1; column <= Math.min(across, codes.length); column++) pen.clearRect(column * cell - 1, top, 1, rows * cell);
    }
    Object.assign(pen, { fillStyle: resolve("quiet"), font: `12px ${getComputedStyle(canvas).fontFamily}` });
    for (const stage of data.stages) pen.fillText(`${stage.name} (${stage.codes.length.toLocaleString("en")})`, 0, stage.top - 5);
    requestAnimationFrame(() => (frame.dataset.drawn ??= performance.now().toFixed()));
  };

  const point = (place) => {
    const stage = data.stages[place?.stage];
    current = stage && place.n >= 0 && place.n < stage.codes.length ? place : null;
    cursor.hidden = tip.hidden = !current;
    if (!current) return;
    const [left, top] = [(place.n % across) * cell, stage.top + Math.floor(place.n / across) * cell];
    Object.assign(cursor.style, { left: `${left}px`, top: `${top}px`, width: `${cell - 1}px`, height: `${cell - 1}px` });
    tip.textContent = `${stage.nodes[place.n] ?? "A node with no job on record"}: ${data.statuses[stage.codes[place.n]]}`;
    Object.assign(tip.style, { left: `${Math.max(0, Math.min(left, frame.clientWidth - tip.offsetWidth))}px`, top: `${top + cell + 6}px` });
  };
  const pointAt = ({ offsetX, offsetY }) => {
    const stage = data.stages.findLastIndex(({ top }) => top <= offsetY);
    const [column, row] = [offsetX, offsetY - data.stages[stage]?.top].map((length) => Math.floor(length / cell));
    point(column < across ? { stage, n: row * across + column } : null);
  };
  const open = () => {
    const name = current && data.stages[current.stage].nodes[current.n];
    if (name) location.search = new URLSearchParams({ node: frame.dataset.prefix + name });
  };

  canvas.addEventListener("pointermove", pointAt);
  canvas.addEventListener("click", (event) => {
    pointAt(event);
    open();
  });
  for (const event of ["pointerleave", "blur"]) canvas.addEventListener(event, () => point(null));
  canvas.addEventListener("focus", () => canvas.matches(":focus-visible") && point({ stage: 0, n: 0 }));
  canvas.addEventListener("keydown", (event) => {
    const { stage, n } = current ?? { stage: 0, n: 0 };
    const next = { ArrowLeft: [stage, n - 1], ArrowRight: [stage, n + 1], ArrowUp: [stage - 1, 0], ArrowDown: [stage + 1, 0] }[event.key];
    if (event.key === "Enter") open();
    if (!next) return;
    event.preventDefault();
    if (data.stages[next[0]]?.codes[next[1]] !== undefined) point({ stage: next[0], n: next[1] });
  });
  for (const event of ["refreshed", "themed", "resize"]) addEventListener(event, draw);
  draw();
}
