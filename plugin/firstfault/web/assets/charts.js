// Draws a chart of the dossier with uPlot. It returns a function that lets go of it.
function drawChart(element) {
  const { times, lines, usual, suffix, started, ended } = JSON.parse(element.dataset.plot);
  const style = getComputedStyle(element);
  const colour = (name) => () => style.getPropertyValue(name);
  const clock = (time, end) => new Date(time * 1000).toISOString().slice(11, end);
  const amount = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 }) + suffix;
  const readout = element.parentElement.querySelector("output");
  const axis = { stroke: colour("--soft"), font: `11px ${style.fontFamily}`, ticks: { show: false } };
  // uPlot draws across undefined, and breaks the line at null.
  const [observed, ...siblings] = lines.map(({ values, breaks }) =>
    values.map((value, place) => value ?? (breaks.includes(place) ? null : undefined)),
  );
  const sparse = observed.filter(Number.isFinite).length < 20 || observed.includes(null);

  function shadeIncident(plot) {
    const { left, top, width, height } = plot.bbox;
    const from = Math.max(plot.valToPos(started, "x", true), left);
    const to = ended ? Math.min(plot.valToPos(ended, "x", true), left + width) : left + width;
    plot.ctx.save();
    plot.ctx.fillStyle = colour("--red-wash")();
    plot.ctx.fillRect(from, top, Math.max(to - from, 0), height);
    plot.ctx.restore();
  }

  function readCursor({ cursor: { idx } }) {
    const known = Number.isFinite(observed[idx]);
    readout.textContent = known ? ` · ${amount(observed[idx])} at ${clock(times[idx], 19)}` : "";
  }

  const line = (name, more) => ({ stroke: colour(name), points: { show: false }, ...more });
  const size = () => ({ width: element.clientWidth, height: element.clientHeight });
  const plot = new uPlot(
    {
      ...size(),
      padding: [10, 16, 0, 0],
      tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "Etc/UTC"),
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      scales: { y: { range: (_, low, high) => [0, suffix === "%" && high > 90 && high <= 100 ? 100 : high * 1.1 || 1] } },
      axes: [
        {
          ...axis,
          size: 26,
          space: 40,
          incrs: [60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400],
          grid: { show: false },
          values: (_, ticks) => ticks.map((time) => clock(time, 16)),
        },
        {
          ...axis,
          size: (_, labels) => 14 + 6.5 * Math.max(2, ...(labels ?? []).map((label) => label.length)),
          grid: { stroke: colour("--line"), width: 1 },
          values: (_, ticks) => ticks.map(amount),
        },
      ],
      series: [
        {},
        ...siblings.map(() => line("--grey", { width: 1 })),
        line("--blue", { width: 1.5, dash: [6, 5] }),
        line("--red", { width: 2, points: { show: sparse, size: 5, fill: colour("--red") } }),
      ],
      hooks: { drawClear: [shadeIncident], setCursor: [readCursor] },
    },
    [times, ...siblings, times.map(() => usual), observed],
    element,
  );
  const watcher = new ResizeObserver(() => plot.setSize(size()));
  watcher.observe(element);
  return () => {
    watcher.disconnect();
    plot.destroy();
  };
}
