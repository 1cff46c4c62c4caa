// All that the browser shows is in the URL's fragment, as in #problem=ID&chain=greedy, so a link shows what its sender saw.
const nothingChosen = () => ({ step: null, chains: null, twins: new Map() });

// An absent list of chains means the usual ones, and an empty name means that none is open.
function readAddress(fragment, filterNames) {
  const fields = new URLSearchParams(fragment);
  const arms = (name) => (fields.has(name) ? fields.getAll(name).filter(Boolean) : null);
  return {
    query: fields.get("q") ?? "",
    inChains: fields.has("in") ? fields.get("in") === "chains" : !manifest.folder,
    filters: filterNames.filter((name) => fields.get(name)).map((name) => [name, fields.get(name)]),
    source: fields.has("source"),
    problem: fields.get("problem"),
    choices: {
      step: fields.get("step"),
      chains: arms("chain"),
      twins: new Map(fields.getAll("twin").map((id) => [id, arms(`chain:${id}`)])),
    },
  };
}

function addressOf({ query, inChains, filters, source, problem, choices }) {
  const arms = (name, chosen) => (chosen ? (chosen.length ? chosen : [""]).map((arm) => [name, arm]) : []);
  const fields = [
    ["problem", problem],
    ["step", choices.step],
    ...arms("chain", choices.chains),
    ...[...choices.twins].flatMap(([id, chosen]) => [["twin", id], ...arms(`chain:${id}`, chosen)]),
    ["q", query || null],
    ["in", query || inChains === Boolean(manifest.folder) ? (inChains ? "chains" : "questions") : null],
    ...filters,
    ["source", source ? "1" : null],
  ];
  return new URLSearchParams(fields.filter(([, value]) => value !== null)).toString();
}

// Any other fragment names a section of the page. The browser's state then rides in the history's entry.
const isBrowserAddress = () => location.hash.includes("=");
const currentAddress = () => (isBrowserAddress() ? location.hash.slice(1) : history.state);

function writeAddress(state, isNewStep) {
  const address = addressOf(state);
  history[isNewStep ? "pushState" : "replaceState"](address, "", `#${address || "problems"}`);
}
