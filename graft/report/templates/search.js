// Finds the problems that pass the filters and hold every word of a search, without holding up the page.
const MOST_WORDS = 30; // each has one bit; a longer search is told by its longest words
const SLICE_MILLISECONDS = 30;

// Words may stand in any order. A phrase in double quotes is one word.
function searchPatterns(query) {
  const words = [...query.matchAll(/"([^"]+)"|\S+/g)].map((match) => (match[1] ?? match[0]).trim()).filter(Boolean);
  const longest = [...new Set(words)].sort((a, b) => b.length - a.length).slice(0, MOST_WORDS);
  const escaped = (word) => word.slice(0, 1000).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+");
  return longest.map((word) => new RegExp(escaped(word), "i"));
}

// Adds to `found` a bit for each pattern that `text` holds.
function withWordsOf(text, patterns, found) {
  for (let bit = 0; bit < patterns.length; bit++) {
    if (!(found & (1 << bit)) && patterns[bit].test(text)) found |= 1 << bit;
  }
  return found;
}

// An id that is just what was typed comes first, then ids that hold it, and then the rest.
const EXACT_ID = 1;
function closeness(problem, query) {
  const [id, wanted] = [problem.id.toLowerCase(), query.toLowerCase()];
  if (problem.id === query) return 0;
  if (id === wanted || problem.twins?.some((twin) => twin.id.toLowerCase() === wanted)) return EXACT_ID;
  return id.startsWith(wanted) ? 2 : id.includes(wanted) ? 3 : 4;
}

// Gives the `matches` in order, and in a history the `steps` at which chains completed a match. It gives null once
// `isStale` says that nobody waits for it.
async function findProblems(problems, { query, filters, inChains }, { isStale, onProgress }) {
  const passes = (problem) => filters.every(([name, value]) => problem.tags[name]?.includes(value));
  const passing = filters.length ? problems.filter(passes) : problems;
  const patterns = searchPatterns(query);
  const steps = new Map();
  if (!patterns.length) return { matches: passing, steps };

  let sliceStart = performance.now();
  const isDue = () => performance.now() - sliceStart > SLICE_MILLISECONDS;
  const breathe = async () => {
    await new Promise((resolve) => setTimeout(resolve));
    sliceStart = performance.now();
  };
  const all = 2 ** patterns.length - 1;
  const found = new Int32Array(passing.length);
  const lacking = new Map(); // by key, the places in `passing` of the problems that their chains may complete
  for (const [at, problem] of passing.entries()) {
    const family = [problem, ...(problem.twins ?? [])];
    for (const gold of problem.golds) found[at] = withWordsOf(gold, patterns, found[at]);
    for (const { id, question } of family) found[at] = withWordsOf(question, patterns, withWordsOf(id, patterns, found[at]));
    if (inChains && found[at] !== all) family.forEach(({ key }) => lacking.set(key, at));
    if (at % 256 === 255 && isDue()) await breathe();
    if (isStale()) return null;
  }

  const names = lacking.size ? await chainParts() : [];
  for (const [done, name] of names.entries()) {
    for (const { key, step, chains } of await loadPart(name)) {
      const at = lacking.get(key);
      if (at === undefined || found[at] === all) continue;
      for (const [, text] of chains) found[at] = withWordsOf(text, patterns, found[at]);
      if (found[at] === all && step !== undefined) steps.set(passing[at], String(step));
    }
    if (isDue()) await breathe();
    if (isStale()) return null;
    onProgress(done / names.length);
  }

  const ranks = [[], [], [], [], []];
  passing.forEach((problem, at) => found[at] === all && ranks[closeness(problem, query.trim())].push(problem));
  return { matches: ranks.flat(), steps };
}
