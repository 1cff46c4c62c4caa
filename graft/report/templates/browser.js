// Joins the controls, the list, the open problem and the URL. `state` is what the URL holds.
const byId = (id) => document.getElementById(id);
const [searchBox, chainsBox, sourceBox, countLine, notice, detail] = ["search", "in-chains", "latex", "count", "notice", "detail"].map(byId);
const filterBoxes = [...document.querySelectorAll("#problems .controls select")];
const filterNames = filterBoxes.map((box) => box.name);
const list = new ProblemList(byId("list"), choose);
const PAUSE_MILLISECONDS = 1500; // after which typing is a new search, and a key a new step
let problems = [];
const families = new Map(); // by the id of a problem or of a twin
let state = readAddress("", filterNames);
let found = { matches: [], steps: new Map() };
let lastChange = {};
// Each counts what has been asked for, so that a slow answer cannot replace a newer one.
let searches = 0;
let openings = 0;

// Runs work that loads parts, and tells the reader if one is missing.
async function reporting(work) {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof MissingPart)) throw error;
    openings++;
    notice.textContent = error.message;
    notice.hidden = false;
    countLine.textContent = "";
    detail.replaceChildren();
    detail.ariaBusy = false;
    await pageLoaded;
    if (isBrowserAddress()) reveal(notice);
  }
}

// Typing one search, or holding an arrow key, is one step of the history.
function remember(kind) {
  const goesOn = kind && kind === lastChange.kind && performance.now() - lastChange.time < PAUSE_MILLISECONDS;
  writeAddress(state, !goesOn);
  lastChange = { kind, time: performance.now() };
}

function whatIsLacking() {
  return state.problem === null ? quiet("No problem matches.") : element("p", { className: "lacking" }, `This run has no problem with the id “${state.problem}”.`);
}

// Gives false if a later problem was opened meanwhile.
async function openProblem() {
  const opening = ++openings;
  const problem = families.get(state.problem);
  list.mark(problem);
  detail.ariaBusy = true;
  const reading = { source: state.source, patterns: searchPatterns(state.query), arm: new Map(state.filters).get("arm") };
  const nodes = problem ? await problemView(problem, reading, state.choices, { onChange: remember, onStep: chooseStep }) : [whatIsLacking()];
  if (opening !== openings) return false;
  notice.hidden = true;
  detail.replaceChildren(...nodes);
  detail.ariaBusy = false;
  const step = openStep();
  step?.parentElement.scrollTo({ left: step.offsetLeft - step.parentElement.clientWidth / 2 });
  return true;
}

const openStep = () => detail.querySelector(".visits [aria-pressed=true]");

// Turns to a problem, with the twins and the step in which the search found it.
function turnTo(problem) {
  const patterns = searchPatterns(state.query);
  const holds = ({ id, question }) => patterns.every((pattern) => pattern.test(id) || pattern.test(question));
  const twins = problem && !holds(problem) ? (problem.twins ?? []).filter(holds) : [];
  state.problem = problem?.id ?? null;
  state.choices = { ...nothingChosen(), step: found.steps.get(problem) ?? null, twins: new Map(twins.map(({ id }) => [id, null])) };
}

function choose(problem, byKey) {
  turnTo(problem);
  remember(byKey && "keys");
  reporting(async () => {
    if (await openProblem()) reveal(detail);
  });
}

function chooseStep(step) {
  Object.assign(state.choices, { step: String(step), chains: null });
  remember();
  reporting(async () => {
    if (!(await openProblem())) return;
    openStep().focus({ preventScroll: true });
    reveal(detail.querySelector(".chains") ?? detail);
  });
}

// Gives false if a later search began meanwhile.
async function fillList() {
  const search = ++searches;
  const isStale = () => search !== searches;
  const onProgress = (share) => (countLine.textContent = `Searching the chains: ${Math.floor(100 * share)}%`);
  list.node.ariaBusy = true;
  const result = await findProblems(problems, state, { isStale, onProgress });
  if (isStale()) return false;
  found = result;
  countLine.textContent = `${grouped(found.matches.length)} of ${grouped(problems.length)}`;
  list.show(found.matches, searchPatterns(state.query));
  list.mark(families.get(state.problem));
  list.node.ariaBusy = false;
  return true;
}

// The open problem stays open while it matches, unless the search is another's id.
function narrow(kind) {
  const isNewQuery = state.query !== searchBox.value;
  state.query = searchBox.value;
  state.inChains = chainsBox.checked;
  state.filters = filterBoxes.filter((box) => box.value).map((box) => [box.name, box.value]);
  remember(kind);
  reporting(async () => {
    if (!(await fillList())) return;
    const [first] = found.matches;
    const open = families.get(state.problem);
    const isNamed = isNewQuery && first && closeness(first, state.query.trim()) <= EXACT_ID;
    if (isNamed || !found.matches.includes(open)) turnTo(first);
    writeAddress(state, false);
    await openProblem();
  });
}

async function restore() {
  const address = currentAddress();
  if (address === null && location.hash && searches) return history.replaceState(addressOf(state), "");
  state = readAddress(address ?? "", filterNames);
  lastChange = {};
  searchBox.value = state.query;
  chainsBox.checked = state.inChains;
  sourceBox.checked = state.source;
  for (const box of filterBoxes) {
    const value = new Map(state.filters).get(box.name) ?? "";
    // A link from another report may ask for a choice that no problem here passes.
    if (![...box.options].some((option) => option.value === value)) box.append(new Option(`${value} (0)`, value));
    box.value = value;
  }
  const asked = state.problem;
  const family = families.get(asked);
  const isTwin = family && family.id !== asked;
  if (isTwin) {
    state.problem = family.id;
    state.choices.twins.set(asked, null);
  }
  // A problem that the link names does not wait for a long search.
  const filling = fillList();
  if (asked === null) {
    if (!(await filling)) return;
    turnTo(found.matches[0]);
  }
  await Promise.all([filling, openFromLink(isTwin)]);
}

async function openFromLink(isTwin) {
  if (!(await openProblem()) || !isBrowserAddress()) return;
  await pageLoaded;
  byId("problems").scrollIntoView();
  reveal(isTwin ? detail.querySelector(".twin[open]") : detail);
}

async function start() {
  countLine.textContent = `Loading ${counted(manifest.problems, "problem")}…`;
  problems = (await Promise.all(manifest.list.map(readPart))).flat();
  for (const problem of problems) {
    for (const twin of problem.twins ?? []) families.set(twin.id, problem);
  }
  for (const problem of problems) families.set(problem.id, problem);

  // Typing goes on with a search while it adds to it. To delete or replace it begins another, so Back finds the first.
  let wasDeleting = false;
  searchBox.oninput = () => {
    const isAdding = searchBox.value.startsWith(state.query);
    if (!isAdding && !wasDeleting) lastChange = {};
    wasDeleting = !isAdding && state.query.startsWith(searchBox.value);
    narrow("typing");
  };
  searchBox.onchange = () => (lastChange = {});
  for (const box of [chainsBox, ...filterBoxes]) box.onchange = () => narrow();
  sourceBox.onchange = () => {
    state.source = sourceBox.checked;
    remember();
    reporting(openProblem);
  };
  addEventListener("popstate", () => reporting(restore));
  byId("problem-controls").disabled = false;
  await restore();
}

// The figures above move the problems down as they load.
const pageLoaded = new Promise((resolve) => addEventListener("load", resolve));
reporting(start);
