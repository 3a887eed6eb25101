// Lays out a part of the graph in columns, by the rules of the run's map in map_layout.py.
// An audit has too many faults to carry a map for each, so the browser does it.
const BOX = { width: 150, height: 42, proxy: 92, columnGap: 38, rowGap: 16, margin: 12 };

// Each box stands right of all its callers, but for the calls that close a cycle.
function columnsOf(links, starts) {
  const order = [], seen = new Set(starts);
  const follow = (ref) => {
    for (const target of links.get(ref)) if (!seen.has(target)) seen.add(target), follow(target);
    order.unshift(ref);
  };
  starts.forEach(follow);
  const columns = new Map(order.map((ref) => [ref, 0]));
  order.forEach((ref, place) => {
    for (const target of links.get(ref)) {
      if (order.indexOf(target) <= place || starts.includes(target)) continue;
      columns.set(target, Math.max(columns.get(target), columns.get(ref) + 1));
    }
  });
  return columns;
}

// A slot is a box's place in a column, or that of a line which only passes the column.
// Each goes as near as it can to its neighbours on the left.
function stack(slots) {
  const mean = (numbers) => numbers.reduce((a, b) => a + b) / numbers.length;
  const shift = (block) => mean(block.map((slot) => slot.wish - slot.y));
  for (const slot of slots) slot.wish = slot.left.length ? mean(slot.left.map((s) => s.y)) : 0;
  // Slots that would overlap form a block, which is centred on what its members wish.
  const blocks = [];
  let stacked = 0;
  for (const slot of slots.sort((a, b) => a.wish - b.wish)) {
    const room = slot.ref ? BOX.height + BOX.rowGap : 10;
    slot.y = stacked + room / 2;
    stacked += room;
    blocks.push([slot]);
    while (blocks[1] && shift(blocks.at(-2)) > shift(blocks.at(-1))) blocks.push(blocks.splice(-2).flat());
  }
  for (const block of blocks) {
    const by = shift(block);
    for (const slot of block) slot.y += by;
  }
}

// The path runs level through each column, and bends between them.
function pathOf(route) {
  const ahead = route.at(-1).column > route[0].column, sign = ahead ? 1 : -1;
  // A call that goes back runs a little lower, apart from the one that it answers.
  const y = (slot) => slot.y + (!ahead && slot.ref ? BOX.height / 4 : 0);
  const bends = route.slice(1).map((slot, i) => {
    const end = slot.x + BOX.width * !ahead, start = end - sign * BOX.columnGap, tip = end - sign * 6;
    const middle = (start + tip) / 2;
    return `H${start} C${middle},${y(route[i])} ${middle},${y(slot)} ${tip},${y(slot)} H${end}`;
  });
  return [`M${route[0].x + BOX.width * ahead},${y(route[0])}`, ...bends].join(" ");
}

// `links` maps each ref to a set of refs. `indent` is the room for proxies after the first column.
function layOut(links, starts, indent) {
  const columns = columnsOf(links, starts);
  const slotOf = (column, ref) => ({ ref, column, left: [] });
  const boxes = new Map([...starts, ...columns.keys()].map((ref) => [ref, slotOf(columns.get(ref), ref)]));
  const slots = [...boxes.values()], routes = [];
  for (const [source, targets] of links) {
    for (const target of targets) {
      const [from, to] = [boxes.get(source), boxes.get(target)];
      if (from.column === to.column) continue;
      const step = Math.sign(to.column - from.column), route = [from];
      for (let c = from.column + step; c !== to.column; c += step) route.push(slotOf(c));
      slots.push(...route.slice(1));
      route.push(to);
      (step > 0 ? route : route.toReversed()).forEach((slot, i, all) => i && slot.left.push(all[i - 1]));
      routes.push(route);
    }
  }
  for (let c = 0; c <= Math.max(...columns.values()); c++) stack(slots.filter((s) => s.column === c));
  const top = Math.min(...slots.map((slot) => slot.y)) - BOX.height / 2 - BOX.margin;
  for (const slot of slots) {
    slot.x = BOX.margin + slot.column * (BOX.width + BOX.columnGap) + (slot.column ? indent : 0);
    slot.y = Math.round(slot.y - top);
  }
  return {
    boxes: [...boxes.values()].map(({ ref, x, y }) => ({ ref, x, y: y - BOX.height / 2 })),
    lines: routes.map((route) => ({ from: route[0].ref, to: route.at(-1).ref, path: pathOf(route) })),
    bottom: Math.max(0, ...slots.map((slot) => slot.y + BOX.height / 2)),
  };
}
