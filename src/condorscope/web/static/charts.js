// Draws each element that has data-chart, and again when its data or the theme changes.
{
  const SIZES = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const TONES = { "all jobs": "bad", capacity: "bad", quota: "bad", used: "running", use: "running", idle_demand: "idle", running: "running", idle: "idle", held: "held" };
  const EXTRA_TONES = ["allocated", "running", "held", "over", "bad", "idle", "rest", "text"];
  const AT_A_SITE = { capacity: "contributed", allocated: "used" };
  const drawn = new WeakMap();

  const colour = (element, name) => {
    element.style.color = `var(--${name})`;
    return getComputedStyle(element).color;
  };
  // Plotly reads a few HTML tags in names.
  const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  const isAlone = (values, i) => values[i] !== null && values[i - 1] == null && values[i + 1] == null;

  const SEVERITY_TONES = { critical: "bad", warning: "held", info: "allocated" };
  const tinted = (paint, opacity) => paint.replace("rgb(", "rgba(").replace(")", `, ${opacity})`);

  // A triangle at the start of each problem, and a band behind each critical one.
  const problemMarks = (element, marks, times, top) => {
    // The axis ends where its last step begins, and a problem can be newer than that.
    const onAxis = (time) => (time && time.slice(0, 19) < times.at(-1) ? time.slice(0, 19) : times.at(-1));
    const paints = marks.map((mark) => colour(element, SEVERITY_TONES[mark.severity] ?? "rest"));
    const trace = {
      x: marks.map((mark) => onAxis(mark.since)),
      y: marks.map(() => top),
      text: marks.map(({ summary }) => plain(summary.length > 40 ? `${summary.slice(0, 39)}…` : summary)),
      mode: "markers",
      marker: { symbol: "triangle-down", size: 9, color: paints },
      cliponaxis: false,
      hovertemplate: "%{text}<extra></extra>",
      showlegend: false,
    };
    const band = (mark, i) => ({
      type: "rect", layer: "below", yref: "paper", y0: 0, y1: 1, x0: onAxis(mark.since), x1: onAxis(mark.until),
      fillcolor: tinted(paints[i], 0.16), line: { width: 0 },
    });
    const bands = marks.flatMap((mark, i) => (mark.severity === "critical" ? [band(mark, i)] : []));
    return { traces: marks.length ? [trace] : [], bands };
  };

  const asTime = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 19);

  // Plotly knows no zones, so the axis runs in UTC, and the server words it in the reader's zone.
  const localTimes = (chart, clocks) =>
    chart.series[0].values.map((_, step) => {
      const [, offset, zone] = clocks.findLast(([first]) => first <= step);
      const local = asTime(Date.parse(chart.start) / 1000 + step * chart.step_seconds + offset);
      return `${local.slice(0, 16).replace("T", " ")} ${zone}`;
    });

  // The fullest set of ticks whose labels keep apart. None is wider than "May 28".
  const LABEL_WIDTH = 54;
  const fittingTicks = (sets, pixelsASecond) => {
    const fits = (ticks) => ticks.every(([time], i) => !i || (time - ticks[i - 1][0]) * pixelsASecond >= LABEL_WIDTH);
    const ticks = sets.find(fits) ?? sets.at(-1).slice(0, 1);
    return { tickvals: ticks.map(([time]) => asTime(time)), ticktext: ticks.map(([, text]) => text) };
  };

  const draw = (element) => {
    const text = colour(element, "quiet");
    const marked = element.closest("[data-marks]")?.dataset.marks ?? "[]";
    const state = `${text}${element.clientWidth}${element.dataset.chart}${marked}`;
    if (drawn.get(element) === state) return;
    drawn.set(element, state);
    const chart = JSON.parse(element.dataset.chart);
    const { unit, kind } = element.dataset;
    const largest = Math.max(0, ...chart.series.flatMap((s) => [...s.values, ...(s.at_least ?? [])]));
    const power = unit === "bytes" && largest >= 1 ? Math.floor(Math.log(largest) / Math.log(1024)) : 0;
    const scale = unit === "ratio" ? 0.01 : 1024 ** power;
    const suffix = { bytes: ` ${SIZES[power]}`, ratio: "%" }[unit] ?? "";
    const times = chart.series[0].values.map((_, i) => asTime(Date.parse(chart.start) / 1000 + i * chart.step_seconds));
    const { ticks, clocks } = JSON.parse(element.dataset.axis);
    const unseen = { mode: "markers", marker: { color: "rgba(0,0,0,0)" }, showlegend: false };
    const clock = { ...unseen, x: times, y: times.map(() => 0), text: localTimes(chart, clocks) };
    clock.hovertemplate = "<b>%{text}</b><extra></extra>";

    const traces = chart.series.flatMap((series, number) => {
      const tone = kind === "named" ? null : (TONES[series.name] ?? (series.name === "allocated" && "allocated"));
      const paint = colour(element, tone || EXTRA_TONES[number % EXTRA_TONES.length]);
      const title = kind === "site" ? AT_A_SITE[series.name] : series.name.replaceAll("_", " ");
      const name = plain(kind === "named" ? series.name : title);
      const line = (values, more) => ({
        name,
        x: times,
        y: values.map((value) => (value === null ? null : value / scale)),
        mode: "lines+markers",
        line: { color: paint, width: 1.5, dash: more.showlegend === false ? "dot" : "solid" },
        marker: { color: paint, size: values.map((_, i) => (isAlone(values, i) ? 5 : 0)), line: { width: 0 }, opacity: 1 },
        hovertemplate: `%{y:,.4~r}${suffix}`,
        legendgroup: name,
        ...more,
      });
      const lines = [line(series.values, {})];
      if (series.name === "allocated" && kind !== "named") lines.unshift(area(series.values, paint));
      if (series.at_least) lines.push(line(series.at_least, { name: `${name}, at least`, showlegend: false }));
      return lines;
    });

    // Plotly's own fill would run across a gap.
    function area(values, paint) {
      const [x, y] = [[], []];
      const add = (time, value) => x.push(time) && y.push(value);
      values.forEach((value, i) => {
        if (value === null) return;
        if (values[i - 1] == null) add(times[i], 0);
        add(times[i], value / scale);
        if (values[i + 1] == null) add(times[i], 0);
      });
      const fillcolor = tinted(paint, 0.18);
      return { x, y, mode: "none", fill: "tozeroy", fillcolor, hoverinfo: "skip", showlegend: false };
    }

    const axis = { gridcolor: colour(element, "line"), zeroline: false, automargin: true, fixedrange: true };
    const marks = JSON.parse(marked);
    const top = (largest / scale) * (marks.length ? 1.14 : 1.06) || 1;
    const problems = problemMarks(element, marks, times, top * 0.97);
    const layout = {
      shapes: problems.bands,
      width: element.clientWidth,
      height: element.clientHeight,
      // Charts above each other share one time axis. A label at its very end must not shorten it.
      margin: { l: element.closest(".aligned") ? 64 : 8, r: 30, t: kind === "failures" ? 8 : 24, b: 8 },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      font: { color: text, size: 11, family: getComputedStyle(element).fontFamily },
      hovermode: "x unified",
      hoverlabel: { bgcolor: colour(element, "card"), font: { color: colour(element, "text") } },
      showlegend: kind !== "failures",
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemwidth: 30, tracegroupgap: 0, traceorder: "normal" },
      xaxis: {
        ...axis, type: "date", showgrid: false, range: [times[0], times.at(-1)], tickangle: 0,
        ticks: "outside", ticklen: 4, tickcolor: colour(element, "rest"), unifiedhovertitle: { text: " " },
        ...fittingTicks(ticks, (element.clientWidth - 90) / (times.length * chart.step_seconds)),
      },
      yaxis: { ...axis, range: [0, top], ticksuffix: suffix, nticks: 5 },
      uirevision: "kept",
    };
    Plotly.react(element, [clock, ...traces, ...problems.traces], layout, { displayModeBar: false });
  };

  const drawAll = () => document.querySelectorAll("[data-chart]").forEach(draw);
  for (const event of ["refreshed", "themed", "resize"]) addEventListener(event, drawAll);
  drawAll();
}
