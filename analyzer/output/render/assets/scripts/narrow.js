// The controls that narrow a history. They show the address, and changing them changes it.
import { address, narrowingIn } from "./address.js";
import { byId, element, listen } from "./dom.js";

let isSearching = false;

export function showChoices(values) {
  const fields = byId("choices")?.elements;
  if (!fields) return;
  const chosen = narrowingIn(values);
  for (const [name, value = ""] of Object.entries(chosen)) {
    const field = fields[name];
    // An address may name a project or a model that these logs do not have.
    const options = field.options && [...field.options].map((option) => option.value);
    if (options && !options.includes(value)) field.append(element("option", { value }, value));
    if (field.value !== value) field.value = value;
  }
  fields.clear.disabled = !Object.values(chosen).some(Boolean);
}

// Letters that are typed during a search wait for its end, and then make one search together.
async function search(onChange) {
  if (isSearching) return;
  isSearching = true;
  for (let sought = null; sought !== address.read().find; ) {
    sought = address.read().find;
    await onChange();
  }
  isSearching = false;
}

// A value that is being typed replaces the last one, so that Back does not undo it letter by letter.
export function narrow(changes, onChange, typedIn) {
  if (typedIn && history.state?.typedIn === typedIn) address.keep(changes);
  else address.push({ ...address.read(), ...changes }, { typedIn });
  if (typedIn === "find") search(onChange);
  else onChange();
}

export function listenToChoices(onChange) {
  listen("input", "#choices [name]", ({ name, value, tagName }) => {
    narrow({ [name]: value }, onChange, tagName === "INPUT" ? name : undefined);
  });
  listen("click", "#choices [name=clear]", () => {
    byId("choices").elements.find.focus();
    narrow(narrowingIn({}), onChange);
  });
  listen("submit", "#choices", (_, event) => event.preventDefault());
}
