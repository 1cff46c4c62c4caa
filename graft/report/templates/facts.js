// What is known of a problem, in sentences.
const listed = (items) => new Intl.ListFormat("en").format(items);

function fragilitySentence({ fragility, tags }) {
  const { failed, misses } = fragility;
  const fails = `${manifest.twinArm} fails on ${failed} of ${counted(fragility.counted, "counted twin")}`;
  if (tags.twins.includes("holds")) return `Not fragile: ${fails}.`;
  if (tags.twins.includes("luck")) return `Fragile: ${fails}, but it is no more so than its own samples, of which ${percent(misses)} miss.`;
  if (tags.twins.includes("beyond")) return `Fragile: ${fails}, and ${percent(misses)} of its own samples miss. So few may differ by luck.`;
  return `Fragile: ${fails}.`;
}

function factsOf(problem) {
  const { tags, unsolved, rate, fragility, disputed } = problem;
  const facts = [];
  if (unsolved) {
    const bound = `Its sampling success rate is below ${percent(unsolved.bound)}, with 95% confidence.`;
    facts.push(`Unsolved after ${counted(unsolved.tries, "try", "tries")}. ${bound}`);
  }
  if (tags.arm) facts.push(`Recovered by ${listed(tags.arm)}.`);
  if (tags.cause) facts.push(`Cause: ${manifest.causes[tags.cause[0]].join(". ")}`);
  if (rate) facts.push(`Success rate: about ${percent(rate[0])} of samples (95% interval ${percent(rate[1])} to ${percent(rate[2])}).`);
  if (fragility) facts.push(fragilitySentence(problem));
  if (disputed) facts.push(`The source grades ${counted(disputed, "chain")} otherwise.`);
  return facts;
}
