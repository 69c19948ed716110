// Completing a caption from weighted sentences. The twin of datasets/editor/completion.py, which explains it.
const CONTEXT_WORDS = 7;
const BACKOFF = 10;
const NEIGHBOUR_WEIGHT = 2000;
const SUGGESTION_WEIGHT = 3;
const END_WEIGHT = 0.2;
const MAX_WORDS = 30;
const OFFERED_WORDS = 30;
const MODEL_SHARE = 0.6;
const [START, END] = ["\n", ""];

const UNSPACED = "\u3000-\u30ff\u3400-\u9fff\uff00-\uffef";
const WORD = new RegExp(`[${UNSPACED}]|[^ \n${UNSPACED}]+`, "gu");
const IS_UNSPACED = new RegExp(`^[${UNSPACED}]`, "u");
const LONE_WORD = /^[a-z]+$/;
const SENTENCE_END = /[.!?。]$/;

const spellingKey = (key, previous) => (previous === START || SENTENCE_END.test(previous) ? START + key : key);

export class Phrases {
  after = new Map();
  spelling = new Map();

  add(sentences) {
    for (const [text, weight] of sentences) {
      const words = text.match(WORD) ?? [];
      const keys = [START, ...words.map((word) => word.toLowerCase()), END];
      words.forEach((word, index) => {
        const name = spellingKey(keys[index + 1], keys[index]);
        if (!this.spelling.has(name)) this.spelling.set(name, word);
      });
      for (let place = 1; place < keys.length; place++) {
        for (let start = Math.max(0, place - CONTEXT_WORDS); start <= place; start++) {
          const context = keys.slice(start, place).join(" ");
          if (!this.after.has(context)) this.after.set(context, new Map());
          const followers = this.after.get(context);
          followers.set(keys[place], (followers.get(keys[place]) ?? 0) + weight);
        }
      }
    }
    return this;
  }

  addWord(word, weight) {
    if (!this.spelling.has(word)) this.spelling.set(word, word);
    if (!this.after.has("")) this.after.set("", new Map());
    const anywhere = this.after.get("");
    anywhere.set(word, (anywhere.get(word) ?? 0) + weight);
  }
}

export function localPhrases(neighbours, suggestions) {
  const weighted = neighbours.map(([text, weight]) => [text, NEIGHBOUR_WEIGHT * weight]);
  const sentences = weighted.filter(([text]) => !LONE_WORD.test(text));
  const phrases = new Phrases().add([...suggestions.map((text) => [text, SUGGESTION_WEIGHT]), ...sentences]);
  for (const [text, weight] of weighted) {
    if (LONE_WORD.test(text)) phrases.addWord(text, weight);
  }
  return phrases;
}

// `predicted` maps the words before to a model's [word, chance] pairs.
export function continuation(text, sources, predicted = new Map()) {
  const coming = pieces(text, sources, predicted);
  const first = coming.next();
  if (first.done) return [];
  const more = [];
  let [chance, best, kept] = [1, 0, 0];
  for (const [piece, share] of coming) {
    chance *= share;
    if (chance * MAX_WORDS < best || more.length === MAX_WORDS) break;
    more.push(piece);
    if (chance * more.length > best) [best, kept] = [chance * more.length, more.length];
  }
  return [first.value[0], ...more.slice(0, kept)];
}

// The whole words of a text, and the word that it has begun.
export function splitTyped(text) {
  const words = text.match(WORD) ?? [];
  const begun = words.length && text.endsWith(words.at(-1)) && !IS_UNSPACED.test(words.at(-1)) ? words.pop() : "";
  return [words, begun];
}

function* pieces(text, sources, predicted) {
  let [words, begun] = splitTyped(text);
  let fromModel = predicted.get(words.join(" ")) ?? [];
  const history = [START, ...words.map((word) => word.toLowerCase())];
  while (true) {
    const [key, share] = likeliest(history, begun.toLowerCase(), sources, fromModel);
    if (key === END) return;
    const names = [spellingKey(key, history.at(-1)), key, START + key];
    const known = names.flatMap((name) => sources.map((source) => source.spelling.get(name))).find(Boolean);
    const word = known ?? fromModel.find(([each]) => each.toLowerCase() === key)[0];
    yield [word.slice(begun.length) + (IS_UNSPACED.test(key) ? "" : " "), share];
    if (SENTENCE_END.test(key)) return;
    history.push(key);
    [begun, fromModel] = ["", []];
  }
}

function likeliest(history, begun, sources, fromModel) {
  const chances = new Map();
  const add = (key, chance) => chances.set(key, (chances.get(key) ?? 0) + chance);
  const leader = () => [...chances].reduce((best, pair) => (pair[1] > best[1] ? pair : best), [END, 0]);
  for (const [word, chance] of fromModel) if (word.toLowerCase().startsWith(begun)) add(word.toLowerCase(), MODEL_SHARE * chance);
  let left = fromModel.length ? 1 - MODEL_SHARE : 1;
  for (let length = Math.min(CONTEXT_WORDS, history.length); length >= 0 && leader()[1] <= left; length--) {
    const context = history.slice(history.length - length).join(" ");
    const tables = sources.map((source) => source.after.get(context)).filter(Boolean);
    const total = tables.reduce((sum, table) => sum + [...table.values()].reduce((own, weight) => own + weight, 0), 0);
    if (!total) continue;
    const spare = BACKOFF * Math.max(...tables.map((table) => table.size));
    for (const table of tables) {
      const offer = [...table].filter(([key]) => key.startsWith(begun)).sort((one, other) => other[1] - one[1]);
      for (const [key, weight] of offer.slice(0, OFFERED_WORDS)) add(key, left * (((key === END ? END_WEIGHT : 1) * weight) / (total + spare)));
    }
    left *= spare / (total + spare);
  }
  return leader();
}
