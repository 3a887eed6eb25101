// Draws an audit's lists from the data of audit_data.py. Text only ever becomes text nodes.
const $ = (id) => document.getElementById(id);
const letters = atob($("data").textContent), packed = new Uint8Array(letters.length);
for (let i = 0; i < letters.length; i++) packed[i] = letters.charCodeAt(i);
const data = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
const graph = { ...data.graph, lookups: new Set(data.graph.lookups) };
const kinds = new Map(data.kinds.map((each) => [each.kind, each]));
const runs = new Map(data.runs.toReversed().map((run) => [run.id, run]));
// The chooser lists each fault once, on its worst seed.
const faultOf = (run) => `${run.kind} ${run.target}`;
const worstSeeds = new Map(data.runs.toReversed().map((run) => [faultOf(run), run]));
const faults = data.runs.filter((run) => worstSeeds.get(faultOf(run)) === run);

// What is chosen lives in the address, so that Back works and a view can be shared.
const state = { run: "", focus: "", namespace: "", tier: "" };

function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.flat(2).filter(Boolean));
  return made;
}
const set = (element, attributes) => {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
};
const fill = (id, ...children) => $(id).replaceChildren(...children.flat().filter(Boolean));
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const withCode = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? el("code", part) : part));
const opening = (button, run, focus) => set(button, { "data-run": run, "data-focus": focus ?? "" });

// Fills `list` with a few rows, and returns a button that adds more, so that no list is ever long.
function paged(list, rows, draw, first) {
  const button = el("button.more");
  const add = (number) => {
    const added = rows.slice(list.childElementCount, list.childElementCount + number).map(draw);
    list.append(...added);
    const left = rows.length - list.childElementCount;
    button.hidden = !left;
    button.textContent = left > 30 ? `Show 30 more of ${left.toLocaleString("en")}` : `Show ${left} more`;
    return added[0];
  };
  button.onclick = () => {
    const row = add(30);
    (row.matches("button") ? row : set(row, { tabindex: -1 })).focus({ preventScroll: true });
  };
  add(first);
  return button;
}

function command(text) {
  const code = el("code", text), button = el("button.chip", "Copy");
  // Where the clipboard is closed to a page, the command is left selected.
  button.onclick = async () => {
    getSelection().selectAllChildren(code);
    const copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    button.textContent = copied ? "Copied" : "Selected";
  };
  return el("div.command", code, button);
}

// Filters

const namespaceOf = (ref) => ref.split("/", 1)[0];
const tierOf = (ref) => (graph.entries[ref] ? "customer" : graph.tiers[ref] ?? graph.defaultTier);
const inNamespace = (ref) => !state.namespace || namespaceOf(ref) === state.namespace;
const inTier = (tier) => !state.tier || !tier || tier === state.tier;
const isInside = (ref) => inNamespace(ref) && inTier(tierOf(ref));
const passes = ({ refs, tier }) => inTier(tier) && (!state.namespace || refs.some(inNamespace));
const findingPasses = ([ref, , tier]) => inNamespace(ref) && inTier(tier);
const lossPasses = (loss) => isInside(loss.ref) || loss.causes.some(([ref]) => isInside(ref));
const isFiltered = () => Boolean(state.namespace || state.tier);
const nothing = (text) => el("p.empty", `${text}${isFiltered() ? " within these filters" : ""}.`);

// Risks

function faultChips(harms) {
  const chip = (harm) => {
    const { phrase, place } = runs.get(harm.run), title = `${capital(phrase)}${place && ` (${place})`}`;
    const name = harm === harms[0] ? title : kinds.get(harm.kind).heading;
    return set(opening(el(`button.chip.${harm.tone}`, `${name} `, el("b", harm.figure)), harm.run, harm.focus), { title });
  };
  const sides = [...new Set(harms.map((harm) => kinds.get(harm.kind).routine))];
  return el("div.chips", sides.map((routine) => [
    el("small", routine ? "routinely" : "by accident"),
    ...harms.filter((harm) => kinds.get(harm.kind).routine === routine).map(chip),
  ]));
}

function riskCard(risk) {
  // What follows a detail's first sentence is an aside.
  const prose = (text) => text.split(/(?<=\.) (?=[A-Z])(.*)/s).map((part, i) => el(i ? "span.muted" : "span", withCode(part), " "));
  const details = (risk.details ?? []).map(([key, text]) => [el("dt", key), el("dd", key === "see" ? command(text) : prose(text))]);
  return el(`article.finding.${risk.tone}`,
    el("h3", risk.labels.map((label) => el("span.pill", label)), el("span", risk.headline), el("small", risk.tier)),
    risk.faults && el("dl", el("dt", "when"), el("dd", faultChips(risk.faults)), details));
}

function drawRisks() {
  const groups = data.groups.map((group) => ({ ...group, risks: group.risks.filter(passes) }));
  const lead = groups.find((group) => group.leads && group.risks.length);
  const cards = ({ risks }, first) => {
    const list = el("div");
    return [list, paged(list, risks, riskCard, first)];
  };
  fill("risks",
    !groups[0].risks.length && !groups[1].risks.length && nothing("No risk counts against the verdict"),
    cards(groups[0], 5),
    groups.slice(1).filter((group) => group.risks.length).map((group) => {
      const folded = el("details", el("summary", count(group.risks.length, group.noun)), cards(group, group === lead ? 3 : 10));
      folded.open = group === lead;
      return folded;
    }));
}

// The chooser, and the chosen fault

const matching = () => faults.filter((run) => !isFiltered() || run.losses.some(lossPasses) || run.findings.some(findingPasses));

function drawChooser() {
  const kind = $("kind").value, words = $("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const textOf = (run) => (run.text ??= [
    kinds.get(run.kind).heading, run.target, run.place,
    ...run.findings.map(([ref]) => ref), ...run.losses.map((loss) => loss.ref), ...causesOf(run.losses),
  ].join(" ").toLowerCase());
  const found = matching().filter((run) => (!kind || run.kind === kind) && words.every((word) => textOf(run).includes(word)));
  const row = (run) => set(opening(el(`button.fault.${run.tone}`,
    el("span", run.target), el("b", run.figure),
    el("small", [kinds.get(run.kind).heading, run.place].filter(Boolean).join(" · ")),
  ), run.id), { tabindex: -1 });
  const harmless = data.kinds.filter((each) => !kind || each.kind === kind).reduce((sum, each) => sum + each.tried - each.harmful, 0);
  const list = el("div"), more = paged(list, found, row, 30);
  fill("faults", !found.length && nothing("No harmful fault matches"), list, more,
    harmless && el("p.empty", `Not listed: ${count(harmless, "fault")} that harmed nothing.`));
  $("faults").scrollTop = 0;
  markChosen();
}

// The list is one stop for Tab, and the arrow keys move within it.
function markChosen() {
  const list = $("faults"), rows = [...list.querySelectorAll(".fault")];
  const chosen = rows.find((row) => faultOf(runs.get(row.dataset.run)) === chosenFault);
  for (const row of rows) set(row, { "aria-pressed": row === chosen, tabindex: row === (chosen ?? rows[0]) ? 0 : -1 });
  if (chosen) list.scrollTop = Math.min(chosen.offsetTop, Math.max(list.scrollTop, chosen.offsetTop + chosen.offsetHeight - list.clientHeight));
}

function listed(headings, rows, draw) {
  const body = el("tbody"), more = paged(body, rows, draw, 5);
  return rows.length && el("div", el("div.table", el("table", el("thead", el("tr", headings.map((text) => el("th", text)))), body)), more);
}

function lossRow({ ref, tone, figure, causes }) {
  const before = reached(callsIn(graph), [ref]);
  const told = causes.slice(0, 3).map(([cause, , seconds]) => {
    const way = wayTo(before, cause).slice(1, -1).map((each) => each.split("/").at(-1));
    return el("div", `${cause}, ${seconds}`, way.length && el("span.muted", ` through ${way.join(" → ")}`));
  });
  return el("tr", el("td", el(`span.pill.${tone}`, figure)), el("td", el("b", ref)), el("td", told, causes[3] && el("small", `and ${causes.length - 3} more`)));
}

function findingRow([ref, tone, tier, summary, why]) {
  return el("tr", el("td", el(`span.pill.${tone}`, tone === "unknown" ? "doubt" : tone)), el("td", el("b", ref), ` ${summary}`, why && el("small", why)), el("td.muted", tier));
}

// Without entry points, requests begin at the workloads that nobody calls.
const called = new Set(Object.values(graph.links).flatMap(Object.keys));
const starts = Object.keys(graph.entries).length ? Object.keys(graph.entries) : Object.keys(graph.links).filter((ref) => !called.has(ref));
let chosenFault;

function drawFault() {
  const first = data.groups.flatMap((group) => group.risks).find((risk) => risk.faults && passes(risk));
  const run = runs.get(state.run) ?? runs.get(first?.faults[0].run) ?? matching()[0];
  chosenFault = run && faultOf(run);
  markChosen();

  // A focus keeps only one workload or entry point, with the ways to it or from it.
  const { focus } = state, all = run?.losses.filter(lossPasses) ?? [];
  const losses = all.flatMap((loss) => {
    const causes = loss.causes.filter(([ref]) => ref === focus);
    return !focus || loss.ref === focus ? loss : causes.length ? { ...loss, causes } : [];
  });
  const kept = new Set([focus, ...causesOf(losses)]);
  const findings = run?.findings.filter((each) => (focus ? kept.has(each[0]) : findingPasses(each))) ?? [];
  const choices = [...new Set([...causesOf(all).slice(0, 5), focus])].filter(Boolean);
  const choice = (ref) => set(opening(el("button.chip", ref ? ref.split("/").at(-1) : "everything"), run.id, ref), { "aria-pressed": ref === focus, title: ref });
  fill("chosen", run ? [
    el("h3", el("span", capital(run.phrase)),
      el("small", [run.place, kinds.get(run.kind).routine ? "a routine operation" : "an accident"].filter(Boolean).join(" · "))),
    run.refusal && el("p.bad", `It could not be rehearsed: ${run.refusal}`),
    (focus || choices[1]) && el("div.chips", el("small", "Show"), ["", ...choices].map(choice)),
  ] : nothing("No fault harmed anything"));

  // Beside a graph, background workloads would only distract, unless they are asked for.
  const harmed = findings.filter(([ref, , tier]) => ref && (tier !== "background" || focus || isFiltered() || !starts.length));
  const { drawn, partial } = drawMap(document.querySelector(".map svg"), graph, { starts, losses, harmed, isInside });
  $("picture").hidden = !drawn;
  fill("left-out", partial && "The map shows only a part of the cluster. Choose a root cause, a cell of the table or a namespace to see another.");
  fill("effects",
    listed(["Lost", "Entry point", "Root causes"], losses, lossRow),
    listed(["Finding", "Workload", "Tier"], findings, findingRow),
    run && !run.refusal && !all.length && !findings.length && nothing("It harms nothing"),
    run && command(run.command));
}

// The table

function drawTable() {
  const rows = data.table.filter(passes), columns = data.kinds;
  const edge = (i) => (columns[i].routine === columns[i - 1]?.routine ? "" : ".first");
  const cell = ({ name, cells }, { kind, heading }) => {
    if (!cells[kind]) return el("span.cell", "not measured");
    const { run, tone, figure, focus } = cells[kind];
    if (!runs.has(run) || (tone === "info" && !figure)) return el("span.cell.ok", "ok");
    const mark = { error: "FAIL", unknown: "?" }[tone] ?? "ok";
    const button = opening(el(`button.cell.${tone === "info" ? "ok" : tone}`, `${mark} `, el("b", figure)), run, focus);
    return set(button, { title: `In ${runs.get(run).phrase}`, "aria-label": `${name}, ${heading}: ${tone} ${figure}` });
  };
  const row = (each) => el("tr", set(el("th", each.name), { scope: "row" }), columns.map((kind, i) => el(`td${edge(i)}`, cell(each, kind))));
  const sides = [true, false].map((routine) => {
    const colspan = columns.filter((kind) => kind.routine === routine).length;
    return colspan && set(el("th.first", routine ? "Routine operations" : "Accidents"), { colspan });
  });
  const heads = columns.map((kind, i) => set(el(`th${edge(i)}`, kind.heading, el("small", `${kind.tried.toLocaleString("en")} tried`)), { scope: "col" }));
  const body = el("tbody"), more = paged(body, rows, row, 15);
  const table = el("table.survival", el("thead", el("tr", el("th"), sides), el("tr", el("th"), heads)), body);
  fill("table", rows.length ? [el("div.card.table", table), more] : nothing("There is no row to show"));
}

// Events

function show() {
  const before = { ...state }, given = new URLSearchParams(location.hash.slice(1));
  for (const key in state) state[key] = given.get(key) ?? "";
  for (const key of ["namespace", "tier"]) $(key).value = state[key];
  if (!document.documentElement.dataset.drawn || before.namespace !== state.namespace || before.tier !== state.tier) {
    drawRisks();
    drawChooser();
    drawTable();
  }
  drawFault();
  document.documentElement.dataset.drawn = "yes";
}

function choose(changes) {
  const chosen = Object.entries({ ...state, ...changes }).filter(([, value]) => value);
  history.pushState(null, "", `#${new URLSearchParams(chosen)}`);
  show();
}

function goTo(id) {
  $(id).closest("section").scrollIntoView();
  set($(id), { tabindex: -1 }).focus({ preventScroll: true });
}

addEventListener("click", ({ target }) => {
  const button = target.closest("[data-run], [data-go]");
  if (!button) return;
  const { run, focus = "", go } = button.dataset;
  if (go) return goTo(go);
  const from = button.closest("#faults, #chosen")?.id;
  choose({ run, focus });
  if (from === "chosen") $("chosen").querySelector("[aria-pressed=true]")?.focus();
  else if (from) $("chosen").scrollIntoView({ block: "nearest" });
  else goTo("chosen");
});
$("faults").onkeydown = (event) => {
  const next = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
  if (!next?.matches(".fault")) return;
  event.preventDefault();
  next.focus();
  next.click();
};
$("kind").onchange = $("search").oninput = drawChooser;
for (const key of ["namespace", "tier"]) $(key).onchange = () => choose({ [key]: $(key).value, run: "", focus: "" });
addEventListener("popstate", show);
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((each) => (each.open = true)));

const named = [...data.groups.flatMap((group) => group.risks), ...data.table].flatMap((each) => each.refs);
$("namespace").append(...[...new Set([...named, ...starts].map(namespaceOf))].filter(Boolean).sort().map((name) => new Option(name, name)));
show();
