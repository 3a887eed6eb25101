// Chooses the part of the graph that shows one fault, colours it, and draws it.
const MOST = { starts: 10, boxes: 40, lines: 70, columns: 7, shelved: 15 };
// Stands between the two ends of a chain whose middle is left out.
const GAP = "…";

// Returns all that the starts lead to, nearest first, each with the one before it on the way.
function reached(targetsOf, starts) {
  const before = new Map(starts.map((ref) => [ref, null]));
  for (const ref of before.keys()) for (const target of targetsOf(ref)) if (!before.has(target)) before.set(target, ref);
  return before;
}
const causesOf = (losses) => [...new Set(losses.flatMap((loss) => loss.causes.map(([ref]) => ref)))];
const callsIn = (graph) => (ref) => Object.keys(graph.links[ref] ?? {});

// Returns the shortest way to `end` in what `reached` gave, or nothing if there is none.
function wayTo(before, end) {
  const way = [];
  for (let ref = end; before.has(ref); ref = before.get(ref)) way.unshift(ref);
  const gap = `${GAP}/${way[2]} ${end}/${way.length - 4} more`;
  return way.length > MOST.columns - 1 ? [...way.slice(0, 3), gap, end] : way;
}

// Returns all that the starts reach, if that is little enough to read.
function wholeFrom(graph, starts) {
  if (starts.length > MOST.starts) return null;
  const refs = [...reached(callsIn(graph), starts).keys()];
  if (refs.length > MOST.boxes) return null;
  const links = new Map(refs.map((ref) => [ref, new Set(callsIn(graph)(ref))]));
  const lines = refs.flatMap(callsIn(graph)).length;
  return lines <= MOST.lines && Math.max(...columnsOf(links, starts).values()) < MOST.columns ? links : null;
}

// Each start's worst cause is always shown, and the others while there is room.
function waysFrom(graph, starts, losses) {
  const links = new Map(starts.map((ref) => [ref, new Set()]));
  const add = (way) => way.forEach((ref, i) => {
    if (!links.has(ref)) links.set(ref, new Set());
    if (i) links.get(way[i - 1]).add(ref);
  });
  const ways = losses.flatMap(({ ref, causes }) => {
    const before = reached(callsIn(graph), [ref]);
    return causes.map(([cause], rank) => ({ rank, way: wayTo(before, cause) }));
  });
  for (const { rank, way } of ways.sort((a, b) => a.rank - b.rank)) if (!rank || links.size < MOST.boxes - MOST.columns) add(way);
  for (const ref of starts) if (!links.get(ref).size) for (const target of callsIn(graph)(ref).slice(0, 2)) add([ref, target]);
  return links;
}

// Colours every way from an entry point to one of its root causes. The worst loss wins.
function coloursOf(graph, links, losses, harmed) {
  const boxes = new Map(), lines = new Map();
  const paint = (tones, key, tone) => tones.get(key) === "error" || tones.set(key, tone === "error" ? tone : "warning");
  const onward = new Map([...links.keys()].map((ref) => [ref, [...reached((r) => links.get(r), [ref]).keys()]]));
  for (const loss of losses) {
    for (const [cause, tone] of loss.causes) {
      const ends = graph.dns.includes(cause) ? graph.lookups : new Set([cause]);
      const failing = onward.get(loss.ref).filter((ref) => onward.get(ref).some((end) => ends.has(end)));
      for (const ref of [cause, ...failing]) paint(boxes, ref, tone);
      for (const ref of failing) for (const to of links.get(ref)) if (failing.includes(to)) paint(lines, `${ref} ${to}`, tone);
    }
    paint(boxes, loss.ref, loss.tone);
  }
  // These are harmed too, but no entry point loses anything through them.
  const beside = new Map();
  for (const [ref, tone] of harmed) if (!boxes.has(ref)) paint(beside, ref, tone);
  return { boxes, lines, beside };
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

// A long text first gets smaller, and then loses its middle. Fonts differ, so it is measured.
const ruler = document.createElement("canvas").getContext("2d");
function textShape(text, x, y, room, isName) {
  const size = isName ? 12 : 10.5;
  ruler.font = `${isName ? 600 : 400} ${size}px ${getComputedStyle(document.body).fontFamily}`;
  const scale = (words) => Math.min(1, room / ruler.measureText(words).width);
  let fitted = text;
  for (let half = Math.min(text.length >> 1, 30); scale(fitted) < 0.85; half--) fitted = `${text.slice(0, half)}…${text.slice(-half)}`;
  return shape("text", { x, y, style: `font-size: ${size * scale(fitted)}px` }, fitted);
}

function boxShape({ ref, x, y, width = BOX.width, height = BOX.height, texts, classes, flag, dot }) {
  const flagWidth = 14 + 5.6 * flag?.length;
  return shape("g", { class: `box ${classes.filter(Boolean).join(" ")}`, "data-key": ref, transform: `translate(${x} ${y})` },
    shape("title", {}, ref.startsWith(GAP) ? "Workloads that are left out" : ref),
    shape("rect", { width, height, rx: classes.includes("entry") ? 21 : 7 }),
    ...texts.map((text, i) => textShape(text, width / 2, height / 2 + 14 * (i - (texts.length - 1) / 2), width - 16, !i && !classes.includes("proxy"))),
    flag && shape("g", { class: "flag" }, shape("rect", { x: 6, y: -8, width: flagWidth, height: 14, rx: 7 }), shape("text", { x: 6 + flagWidth / 2, y: -1 }, flag)),
    dot && shape("circle", { cx: width - 7, cy: height - 7, r: 2.5 }));
}

// Entry points that pass the same proxies are neighbours, and one box lies across their lines.
function proxiesOf(graph, boxes) {
  const proxies = [];
  let last;
  for (const { ref, y } of boxes.filter((box) => graph.entries[box.ref])) {
    const { through, proxy } = graph.entries[ref], key = proxy || through.join(" ");
    if (last?.ref !== key) proxies.push((last = { ref: key, texts: through, x: BOX.margin + BOX.width + 14, y, width: BOX.proxy }));
    last.height = y + BOX.height - last.y;
  }
  return proxies.filter((proxy) => proxy.texts.length);
}

// `starts` are where requests begin, `losses` what entry points lose, and `harmed` other workloads
// with their severities. Returns how many boxes it drew, and whether it left out any of the graph.
function drawMap(svg, graph, { starts: every, losses, harmed, isInside }) {
  losses = losses.filter((loss) => graph.entries[loss.ref]).slice(0, MOST.starts);
  const way = (ref) => String(graph.entries[ref]?.through);
  const grouped = (refs) => [...new Set(refs.map(way))].flatMap((key) => refs.filter((ref) => way(ref) === key));
  // A graph that fits keeps one layout for all faults, so that the eye can compare them.
  const whole = wholeFrom(graph, every), hurt = losses.map((loss) => loss.ref);
  const starts = grouped(whole ? every : hurt.length ? hurt : every.filter(isInside).slice(0, MOST.starts));
  const links = whole ?? wholeFrom(graph, starts) ?? waysFrom(graph, starts, losses);
  const { boxes, lines, bottom } = layOut(links, starts, starts.some((ref) => graph.entries[ref]?.through.length) ? BOX.proxy + 14 : 0);
  const proxies = proxiesOf(graph, boxes), colours = coloursOf(graph, links, losses, harmed);

  // DNS, and what is harmed but on no line, stand in rows below the rest.
  const causes = new Set(causesOf(losses));
  const dns = boxes.some((box) => graph.lookups.has(box.ref)) ? graph.dns : [];
  const placed = new Set([...boxes, ...proxies].map((box) => box.ref));
  const rest = [...new Set([...dns, ...causes, ...harmed.map(([ref]) => ref)])].filter((ref) => !placed.has(ref));
  rest.slice(0, MOST.shelved).forEach((ref, i) => boxes.push({
    ref, x: BOX.margin + (i % 5) * (BOX.width + BOX.columnGap),
    y: (bottom ? bottom + 2 * BOX.rowGap : BOX.margin) + Math.floor(i / 5) * (BOX.height + BOX.rowGap),
  }));

  const described = (box) => {
    const { ref } = box, [namespace, kind, ...name] = ref.split("/"), isDns = graph.dns.includes(ref);
    const role = box.texts ? "proxy" : graph.entries[ref] ? "entry" : namespace === GAP ? "gap" : "workload";
    return {
      texts: role === "gap" ? [ref.split("/").at(-1)] : [name.join("/"), isDns ? "cluster DNS" : `${namespace} · ${kind}`],
      classes: [role, colours.boxes.get(ref) ?? colours.beside.get(ref) ?? "unharmed", colours.beside.has(ref) && "beside", causes.has(ref) && "cause", !isInside(ref) && "outside"],
      flag: losses.find((loss) => loss.ref === ref)?.figure ?? (causes.has(ref) ? "ROOT CAUSE" : ""),
      dot: dns.length && (isDns || graph.lookups.has(ref)),
      ...box,
    };
  };
  const paths = ["unharmed", "warning", "error"].flatMap((tone) => lines
    .filter(({ from, to }) => (colours.lines.get(`${from} ${to}`) ?? "unharmed") === tone)
    .map(({ from, to, path }) => shape("path", {
      class: `line ${tone}${graph.links[from]?.[to] ? " inferred" : ""}`,
      "data-from": from, "data-to": to, d: path, "marker-end": `url(#arrow-${tone})`,
    })));
  svg.lastElementChild.replaceChildren(...paths, ...[...boxes, ...proxies].map(described).map(boxShape));
  const width = Math.max(0, ...boxes.map((box) => box.x + BOX.width)) + BOX.margin;
  const height = Math.max(bottom, ...boxes.map((box) => box.y + BOX.height)) + BOX.margin;
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.style.cssText = `max-width: ${width}px; min-width: ${0.7 * width}px`;
  return { drawn: boxes.length, partial: !whole || rest.length > MOST.shelved };
}
