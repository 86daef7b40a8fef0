const LONGEST_NAME = 28;
const LEGIBLE = 0.8;

// A long name loses the beginning that it shares with another, and then its middle.
function shortened(name, names) {
  if (name.length <= LONGEST_NAME) return name;
  const shared = Math.max(0, ...names.filter((other) => other !== name).map((other) => [...name].findIndex((letter, at) => letter !== other[at])));
  const from = name.slice(0, shared).search(/[^-_./]*$/);
  const rest = from > 0 ? `…${name.slice(from)}` : name;
  return rest.length > LONGEST_NAME ? `${rest.slice(0, LONGEST_NAME / 2)}…${rest.slice(1 - LONGEST_NAME / 2)}` : rest;
}

// Where the whole map is too wide to read, it leaves out the healthy services, and then all but the path.
function drawMap(element) {
  const { boxes, arrows } = JSON.parse(element.dataset.map);
  const scrolled = element.scrollLeft;
  const isIncident = element.closest("article");
  for (const hidden of isIncident ? [[], ["normal"], ["normal", "abnormal"]] : [[]]) {
    element.replaceChildren();
    const kept = boxes.map((box) => (hidden.includes(box.state) ? null : box));
    const fits = layOutMap(element, kept, arrows.filter(([from, to]) => kept[from] && kept[to]));
    const left = kept.filter((box) => !box).length;
    if (left) element.append(Object.assign(document.createElement("p"), { className: "soft", textContent: `There is no room here for ${left} more.` }));
    if (fits) break;
  }
  element.scrollLeft = scrolled || element.scrollLeft;
}

// It is laid out by dagre: across where there is room, and downwards on a phone. It returns whether it fits.
function layOutMap(element, boxes, arrows) {
  const names = boxes.filter(Boolean).map((box) => box.name);

  function add(parent, tag, attributes, text = "") {
    const child = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
    for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
    child.textContent = text;
    return child;
  }

  function caption({ role, state, instances, abnormal }) {
    const count = instances > 1 ? `${abnormal ? `${abnormal} of ` : ""}${instances} instances` : "";
    const word = { suspect: "suspect", path: "affected", abnormal: "affected" }[state];
    const kind = { dependency: "seen from callers", node: "node" }[role];
    return [word, count || kind].filter(Boolean).join(" · ") || "1 instance";
  }

  const svg = add(element, "svg", {});
  const arrowLayer = add(svg, "g", {});
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: element.clientWidth > 600 ? "LR" : "TB", nodesep: 14, edgesep: 10, ranksep: 40, marginx: 2, marginy: 2 });
  boxes.forEach((box, number) => {
    if (!box) return;
    const group = add(svg, "g", { class: `${box.state} ${box.role}` });
    add(group, "title", {}, box.name);
    const frame = add(group, "rect", { rx: 8, y: -22, height: 44 });
    const name = shortened(box.name, names);
    const texts = [add(group, "text", { y: -3 }, name), add(group, "text", { y: 13 }, caption(box))];
    const width = 24 + Math.max(...texts.map((text) => text.getComputedTextLength()));
    frame.setAttribute("width", width);
    frame.setAttribute("x", -width / 2);
    graph.setNode(`${number}`, { width, height: 44, group });
  });
  for (const [from, to, marked] of arrows) graph.setEdge(`${from}`, `${to}`, { weight: marked ? 8 : 1 });
  dagre.layout(graph);

  for (const { group, x, y } of graph.nodes().map((name) => graph.node(name))) {
    group.setAttribute("transform", `translate(${x} ${y})`);
  }
  for (const [from, to, marked] of [...arrows].sort((a, b) => a[2] - b[2])) {
    const [start, ...bends] = graph.edge(`${from}`, `${to}`).points;
    const tip = bends.pop();
    const last = bends.at(-1) ?? start;
    const angle = Math.atan2(tip.y - last.y, tip.x - last.x);
    const end = { x: tip.x - 6 * Math.cos(angle), y: tip.y - 6 * Math.sin(angle) };
    const curves = bends.map((bend, place) => {
      const next = bends[place + 1];
      return `Q${bend.x} ${bend.y} ${next ? `${(bend.x + next.x) / 2} ${(bend.y + next.y) / 2}` : `${end.x} ${end.y}`}`;
    });
    const group = add(arrowLayer, "g", { class: marked ? "arrow marked" : "arrow" });
    add(group, "path", { d: `M${start.x} ${start.y}${curves.join("")}L${end.x} ${end.y}` });
    add(group, "polygon", { points: "0,0 -9,-4.5 -9,4.5", transform: `translate(${tip.x} ${tip.y}) rotate(${(angle * 180) / Math.PI})` });
  }

  // It shrinks to fit only while it stays legible. Beyond that it scrolls, and opens on its first box.
  const { width, height } = graph.graph();
  const scale = Math.max(Math.min(element.clientWidth / width, 1), isPrinting() ? 0 : LEGIBLE);
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.setAttribute("width", Math.floor(width * scale));
  svg.setAttribute("height", Math.floor(height * scale));
  element.scrollLeft = graph.node("0").x * scale - element.clientWidth / 2;
  return element.clientWidth / width >= (isPrinting() ? 0.6 : LEGIBLE);
}
