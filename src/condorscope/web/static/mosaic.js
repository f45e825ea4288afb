// Draws the mosaic on a canvas, and lets a pointer or the arrow keys go over it.
{
  const frame = document.getElementById("mosaic");
  const [canvas, cursor, tip] = ["canvas", ".cursor", ".tip"].map((s) => frame.querySelector(s));
  const LARGEST_CELL = 30;
  const SHADES = [0.45, 0.65, 0.83, 1, 1];
  let data, layout, source, current;
  let details = new Map();

  const startOf = (machine) => data.machines.ends[machine - 1] ?? 0;

  // Each machine is a tile of rows of `across` cores, and goes to the shortest column.
  const arrange = (cell, across, width, sizes, members) => {
    const gap = cell >= 3 ? Math.max(3, cell / 2) : 1;
    const label = cell >= 6 && cell * across >= 80 ? 14 : 0;
    const pitch = Math.ceil(cell * across + gap);
    const count = Math.max(1, Math.floor((width + gap) / pitch));
    const [tiles, headings] = [[], []];
    const columns = Array.from({ length: count }, () => []);
    let top = 0;
    members.forEach((machines, group) => {
      if (data.groups[group]) headings.push({ text: data.groups[group], y: (top += 20) - 6 });
      const heights = columns.map(() => top);
      for (const machine of machines) {
        const column = heights.indexOf(Math.min(...heights));
        const height = Math.ceil(sizes[machine] / across) * cell;
        tiles[machine] = { machine, x: column * pitch, y: heights[column] + label, height };
        columns[column].push(tiles[machine]);
        heights[column] += Math.ceil(label + height + gap);
      }
      top = Math.max(...heights);
    });
    return { cell, across, pitch, label, tiles, columns, headings, height: top };
  };

  const fit = (width, height) => {
    const { cores } = data.blocks;
    const members = data.groups.map(() => []);
    let widestJob = 1;
    const sizes = data.machines.ends.map((end, machine) => {
      members[data.machines.groups[machine]].push(machine);
      let size = 0;
      for (let block = startOf(machine); block < end; block++) {
        size += cores[block];
        if (data.legend[data.blocks.entries[block]].is_job) widestJob = Math.max(widestJob, cores[block]);
      }
      return size;
    });
    const across = Math.min(64, Math.max(16, 2 ** Math.ceil(Math.log2(widestJob))));
    const area = sizes.reduce((sum, size) => sum + size, 0);
    let cell = Math.min(LARGEST_CELL, width / across, Math.sqrt((width * height) / area));
    for (;;) {
      cell = Math.max(1, cell >= 3 ? Math.floor(cell) : Math.floor(cell * 4) / 4);
      const tried = arrange(cell, across, width, sizes, members);
      if (tried.height <= height || cell === 1) return tried;
      cell -= 0.25;
    }
  };

  // A block that does not fit in what is left of its row goes on in the next.
  const eachPiece = (machine, visit) => {
    const { cell, across, tiles } = layout;
    let place = 0;
    for (let block = startOf(machine); block < data.machines.ends[machine]; block++) {
      for (let left = data.blocks.cores[block]; left > 0; ) {
        const column = place % across;
        const width = Math.min(left, across - column);
        visit(block, tiles[machine].x + column * cell, tiles[machine].y + Math.floor(place / across) * cell, width);
        place += width;
        left -= width;
      }
    }
  };

  const palette = () => {
    const probe = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
    const resolve = (value) => {
      canvas.style.color = value;
      return getComputedStyle(canvas).color;
    };
    const mix = (under, over, share) => {
      for (const [colour, alpha] of [[under, 1], [over, share]]) {
        Object.assign(probe, { fillStyle: colour, globalAlpha: alpha }).fillRect(0, 0, 1, 1);
      }
      return `rgb(${probe.getImageData(0, 0, 1, 1).data.slice(0, 3).join()})`;
    };
    const [card, text, red] = ["--card", "--quiet", "--tone-missing"].map((name) => resolve(`var(${name})`));
    const fills = data.legend.flatMap(({ tone }) => {
      const full = resolve(`var(--tone-${tone})`);
      return SHADES.map((share) => mix("white", full, share)).flatMap((lit) => [lit, mix(card, lit, 0.13)]);
    });
    return { fills, card, text, red };
  };

  const draw = () => {
    const width = frame.clientWidth;
    const top = frame.getBoundingClientRect().top + scrollY;
    layout = fit(width, Math.max(420, innerHeight - top - 40));
    const { cell, across } = layout;
    const scale = devicePixelRatio;
    Object.assign(canvas, { width: width * scale, height: Math.ceil(layout.height * scale) });
    Object.assign(canvas.style, { width: `${width}px`, height: `${layout.height}px` });
    const { fills, text, red } = palette();
    const { entries, shades, lit } = data.blocks;
    const bright = lit && new Set(lit);
    const seam = cell >= 3 ? Math.round(scale) : 0;
    const pixel = (length) => Math.round(length * scale);
    const rectangles = fills.map(() => []);
    layout.tiles.forEach(({ machine }) =>
      eachPiece(machine, (block, x, y, cores) => {
        const fill = (entries[block] * SHADES.length + shades[block]) * 2 + (bright && !bright.has(block) ? 1 : 0);
        // A job is one block. Other cores are a square each.
        const step = seam && !data.legend[entries[block]].is_job ? 1 : cores;
        for (let n = 0; n < cores; n += step) {
          const left = pixel(x + n * cell);
          rectangles[fill].push(left, pixel(y), pixel(x + (n + step) * cell) - left - seam, pixel(y + cell) - pixel(y) - seam);
        }
      }),
    );
    const pen = canvas.getContext("2d");
    rectangles.forEach((numbers, fill) => {
      pen.fillStyle = fills[fill];
      for (let n = 0; n < numbers.length; n += 4) pen.fillRect(numbers[n], numbers[n + 1], numbers[n + 2], numbers[n + 3]);
    });
    pen.scale(scale, scale);
    Object.assign(pen, { strokeStyle: red, lineWidth: 2, fillStyle: text });
    for (const machine of data.machines.unwell) {
      const { x, y, height } = layout.tiles[machine];
      pen.strokeRect(x, y, across * cell - 1, height - 1);
    }
    const family = getComputedStyle(canvas).fontFamily;
    pen.font = `11px ${family}`;
    for (const { machine, x, y } of layout.label ? layout.tiles : []) {
      const name = data.machines.names[machine];
      pen.fillText((/^[\d.]+$/.test(name) ? name : name.split(".")[0]).slice(0, (across * cell) / 6.5), x, y - 4);
    }
    pen.font = `600 13px ${family}`;
    for (const heading of layout.headings) pen.fillText(heading.text, 0, heading.y);
    frame.dataset.drawn = performance.now().toFixed();
    if (current) point(current.machine < layout.tiles.length ? current : null);
  };

  const blockAt = (x, y) => {
    const tile = layout.columns[Math.floor(x / layout.pitch)]?.find((t) => y >= t.y && y < t.y + t.height);
    let found = null;
    if (tile) {
      eachPiece(tile.machine, (block, left, top, cores) => {
        const { cell } = layout;
        if (x >= left && x < left + cores * cell && y >= top && y < top + cell) {
          found = { machine: tile.machine, offset: block - startOf(tile.machine) };
        }
      });
    }
    return found;
  };

  const detailOf = async ({ machine, offset }) => {
    const name = data.machines.names[machine];
    const block = startOf(machine) + offset;
    const slot = data.blocks.slots[data.blocks.slot_codes[block]];
    if (!details.has(name)) {
      const asked = fetch(`${document.documentElement.dataset.root}/api/v1/blocks?${new URLSearchParams({ machine: name, ...(data.at && { at: data.at }) })}`);
      details.set(name, asked.then((answer) => (answer.ok ? answer.json() : []), () => []));
    }
    // Blocks of the past have no slot, and do not change places.
    if (data.at) return (await details.get(name))[offset];
    return (await details.get(name)).find((each) => (each.slot?.replace(/@[^@]*$/, "") ?? undefined) === slot);
  };

  const size = (bytes) => (bytes >= 2 ** 30 ? `${(bytes / 2 ** 30).toFixed(1)} GiB` : `${Math.ceil(bytes / 2 ** 20)} MiB`);
  const time = (s) => (s >= 3600 ? `${Math.floor(s / 3600)} h ${Math.floor((s % 3600) / 60)} min` : `${Math.floor(s / 60)} min ${Math.floor(s % 60)} s`);
  const known = (value, write) => (value == null ? "–" : write(value));

  const describe = (place, detail) => {
    const block = startOf(place.machine) + place.offset;
    const rows = [["Shown as", data.legend[data.blocks.entries[block]].label]];
    if (detail) {
      const presence = { missing: "down", powered_down: "powered down" }[detail.presence] ?? detail.presence;
      rows.push(["Machine is", presence], ["Slot", detail.slot], ["Cores", known(detail.cores, String)], ["User", detail.owner]);
      if (detail.job_id && data.at) {
        rows.push(["Job", detail.job_id], ["Project", detail.project], ["Had run for", known(detail.wall_seconds, time)]);
      } else if (detail.job_id) {
        const percent = (ratio) => `${Math.round(ratio * 100)}%`;
        rows.push(
          ["Job", detail.job_id],
          ["Project", detail.project],
          ["Resident memory", `${known(detail.resident_bytes, size)} of ${known(detail.memory_bytes, size)}`],
          ["Virtual memory", known(detail.virtual_bytes, size)],
          ["CPU time", known(detail.cpu_seconds, time)],
          ["Wall time", known(detail.wall_seconds, time)],
          ["Efficiency so far", known(detail.cpu_efficiency, percent)],
          ["Efficiency now", known(detail.cpu_efficiency_now, percent)],
        );
      }
      rows.push(["Last heard", detail.heard_at && inPageZone(new Date(detail.heard_at))]);
    }
    const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
    const list = Object.assign(document.createElement("dl"), { className: "pairs" });
    for (const [term, value] of rows) if (value) list.append(element("dt", term), element("dd", value));
    tip.replaceChildren(element("strong", data.machines.names[place.machine]), list);
  };

  let waiting;
  const point = (place) => {
    current = place;
    clearTimeout(waiting);
    cursor.hidden = tip.hidden = !place;
    if (!place) return;
    place.offset = Math.min(place.offset, data.machines.ends[place.machine] - startOf(place.machine) - 1);
    let [left, top, right, bottom] = [Infinity, Infinity, 0, 0];
    eachPiece(place.machine, (block, x, y, cores) => {
      if (block !== startOf(place.machine) + place.offset) return;
      [left, top] = [Math.min(left, x), Math.min(top, y)];
      [right, bottom] = [Math.max(right, x + cores * layout.cell), y + layout.cell];
    });
    Object.assign(cursor.style, { left: `${left}px`, top: `${top}px`, width: `${right - left}px`, height: `${bottom - top}px` });
    const show = (detail) => {
      describe(place, detail);
      const above = frame.getBoundingClientRect().top + bottom + tip.offsetHeight + 12 > innerHeight;
      tip.style.left = `${Math.max(0, Math.min(left, frame.clientWidth - tip.offsetWidth))}px`;
      tip.style.top = `${above ? top - tip.offsetHeight - 8 : bottom + 8}px`;
    };
    show();
    // The server is asked only where the pointer comes to rest.
    const delay = details.has(data.machines.names[place.machine]) ? 0 : 60;
    waiting = setTimeout(() => detailOf(place).then((detail) => current === place && show(detail)), delay);
  };

  const open = async (place) => {
    const job = (await detailOf(place))?.global_job_id;
    const page = job ? `jobs/${encodeURIComponent(job)}` : `machines/${encodeURIComponent(data.machines.names[place.machine])}`;
    const zone = new URLSearchParams(location.search).get("time_zone");
    const kept = new URLSearchParams({ ...(data.at && !job && { at: data.at }), ...(zone && { time_zone: zone }) });
    location.href = `${document.documentElement.dataset.root}/${page}${kept.size ? `?${kept}` : ""}`;
  };

  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    const place = blockAt(offsetX, offsetY);
    if (place?.machine !== current?.machine || place?.offset !== current?.offset) point(place);
  });
  for (const event of ["pointerleave", "blur"]) canvas.addEventListener(event, () => point(null));
  canvas.addEventListener("focus", () => {
    if (!current && layout.tiles.length && canvas.matches(":focus-visible")) point({ machine: 0, offset: 0 });
  });
  canvas.addEventListener("click", ({ offsetX, offsetY }) => {
    const place = blockAt(offsetX, offsetY);
    if (place) open(place);
  });
  canvas.addEventListener("keydown", (event) => {
    const { machine, offset } = current ?? { machine: 0, offset: 0 };
    const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, -offset], ArrowDown: [1, -offset] }[event.key];
    if (event.key === "Enter" && current) open(current);
    if (event.key === "Escape") point(null);
    if (!move || !layout.tiles.length) return;
    event.preventDefault();
    const next = Math.min(Math.max(machine + move[0], 0), layout.tiles.length - 1);
    point({ machine: next, offset: Math.max(0, offset + move[1]) });
  });

  const load = () => {
    const text = document.getElementById("mosaic-data").textContent;
    details = new Map();
    if (text === source) return;
    [source, data] = [text, JSON.parse(text)];
    draw();
  };
  addEventListener("refreshed", load);
  for (const event of ["themed", "resize"]) addEventListener(event, draw);
  load();
}
