// Loads the parts of the page's data, from inside the page or from the folder beside it.
const manifest = JSON.parse(document.getElementById("manifest").textContent);
const armLooks = new Map(manifest.arms.map(([name, colour, role]) => [name, { colour, role }]));
const KEPT_PARTS = 12;
const arrivals = new Map();
const keptParts = new Map(); // the latest used comes last

class MissingPart extends Error {}

// Each script in the folder calls this.
function receivePart(name, content) {
  arrivals.set(document.currentScript, { name, content });
}

// Gives undefined if the file is missing or damaged.
function readBeside(name) {
  return new Promise((resolve) => {
    const script = element("script", { src: `${manifest.folder}/${name}.js`, charset: "utf-8" });
    script.onload = script.onerror = () => {
      const arrived = arrivals.get(script);
      arrivals.delete(script);
      script.remove();
      resolve(arrived?.name === name ? arrived.content : undefined);
    };
    document.head.append(script);
  });
}

async function whyMissing(name) {
  const { folder } = manifest;
  const identity = await readBeside("folder");
  const mend = "Ask for the page together with its folder, or run graft report on the run again and reload.";
  if (identity === undefined) return `This page has lost its folder. Its problems and chains are in ${folder}, which must lie beside it. ${mend}`;
  if (identity !== manifest.identity) return `The folder ${folder} beside this page is from another report. ${mend}`;
  return `The file ${folder}/${name}.js is missing or damaged. ${mend}`;
}

async function readPart(name) {
  if (!manifest.folder) return JSON.parse(document.getElementById(`part-${name}`).textContent);
  const content = await readBeside(name);
  if (content === undefined) throw new MissingPart(await whyMissing(name));
  return content;
}

// Keeps the last few parts, since neighbours in the list share one.
async function loadPart(name) {
  const loading = keptParts.get(name) ?? readPart(name);
  keptParts.delete(name);
  keptParts.set(name, loading);
  if (keptParts.size > KEPT_PARTS) keptParts.delete(keptParts.keys().next().value);
  try {
    return await loading;
  } catch (error) {
    keptParts.delete(name);
    throw error;
  }
}

// Names the parts that hold chains. Each is a list of {key, chains}, which in a history also have a `step`.
const chainParts = async () => (manifest.visits ? loadPart(manifest.visits) : manifest.details);

// Gives the chains of a problem or a twin. In a history it also gives its `visits`, and the chains are those of the
// `step` that is asked for, or else of its last.
async function loadChains(problem, key, askedStep) {
  const record = (await loadPart(manifest.details[problem.part])).find((record) => record.key === key);
  const unpacked = (chains) => chains.map((chain) => unpackChain(chain, armLooks));
  if (!record.steps) return { chains: unpacked(record.chains) };
  const visits = record.steps.map((step, at) => ({ step, samples: record.samples[at], right: record.right[at], part: record.parts[at] }));
  const { step, part } = visits.find(({ step }) => String(step) === askedStep) ?? visits.at(-1);
  const records = await loadPart((await chainParts())[part]);
  return { visits, step, chains: unpacked(records.find((visit) => visit.key === key && visit.step === step).chains) };
}
