// Shows what the address names: the first page, perhaps narrowed, or one of its sessions.
import { address, narrowingIn, queryOf, valuesIn } from "./address.js";
import { apology, articleOf, fetchArticle, markDeadLinks } from "./documents.js";
import { byId, element, hasModifier, listen } from "./dom.js";
import { showChoices } from "./narrow.js";
import { patch, prepare } from "./patch.js";
import { isServed, namePage } from "./server.js";
import { Session } from "./session.js";

const [FADE_MS, LATER_MS] = [400, 600];
const [home, opened] = [byId("home"), byId("opened")];
const homeArticle = home.querySelector("article");
const showing = { narrowing: "", key: undefined, isLaterStale: true };
const [followedLinks, sessions] = [new Map(), new WeakMap()];
let latest;
let fadeTimer;
export let session;

// What a running agent is doing changes with the time, even while its log does not.
export function isOutOfDate() {
  if (opened.hidden) return showing.isHomeStale;
  return showing.isSessionStale || opened.firstChild.hasAttribute("data-running");
}

export function markStale() {
  Object.assign(showing, { isHomeStale: true, isSessionStale: true });
}

// Figures that are merely old stay readable. Those of another choice fade if they stay for long.
async function showHome(values, isLatest) {
  const narrowing = queryOf(narrowingIn(values));
  const isOtherChoice = narrowing !== showing.narrowing;
  showChoices(values);
  if (isServed && (isOtherChoice || showing.isHomeStale)) {
    fadeTimer ??= isOtherChoice
      ? setTimeout(() => home.classList.add("outdated"), FADE_MS)
      : undefined;
    const fresh = await fetchArticle("home", narrowingIn(values));
    // Fresh charts would end a drag over the old ones. The next poll asks again.
    if (!isLatest() || (!isOtherChoice && home.querySelector(".band"))) return;
    patch(homeArticle, fresh);
    if (isOtherChoice) byId("later")?.classList.add("outdated");
    Object.assign(showing, { narrowing, isHomeStale: false, isLaterStale: true });
    showChoices(address.read());
  }
  clearTimeout(fadeTimer);
  fadeTimer = undefined;
  home.classList.remove("outdated");
}

// The tables below the trends wait a moment, in case the reader narrows the page again.
async function showLater() {
  const later = byId("later");
  if (!later || !showing.isLaterStale || showing.isLaterDue) return;
  const { narrowing } = showing;
  showing.isLaterDue = true;
  try {
    const canWait = later.firstChild && later.getBoundingClientRect().top > innerHeight;
    if (canWait) await new Promise((resolve) => setTimeout(resolve, LATER_MS));
    showing.isLaterStale = narrowing !== showing.narrowing;
    const fresh = !showing.isLaterStale && (await fetchArticle("later", valuesIn(narrowing)));
    if (fresh && narrowing === showing.narrowing) {
      patch(later, fresh);
      later.classList.remove("outdated");
    }
  } finally {
    showing.isLaterDue = false;
  }
  await showLater();
}

async function showOpened(key, isLatest) {
  if (key === showing.key && !showing.isSessionStale) return;
  // A session that can no longer be fetched stays as it is.
  const fresh = await articleOf(key).catch((error) => key !== showing.key && apology(error));
  if (!isLatest() || !fresh) return;
  if (key === showing.key) {
    opened.firstChild.toggleAttribute("data-running", fresh.hasAttribute("data-running"));
    patch(opened.firstChild, fresh);
  } else opened.replaceChildren(fresh);
  Object.assign(showing, { key: "key" in fresh.dataset ? key : undefined, isSessionStale: false });
}

// A session that is opened again still has its listeners, so it must not be set up twice.
function attachSession(article) {
  const data = article.querySelector(".spans");
  if (data && !sessions.has(article)) sessions.set(article, new Session(article));
  session = data ? sessions.get(article) : undefined;
  session?.load(data);
}

// With `stay`, only the content changes, and the reader's place is left alone.
export async function route({ stay = false } = {}) {
  const attempt = Symbol();
  latest = attempt;
  const isLatest = () => latest === attempt;
  const [values, entry] = [address.read(), history.state];
  const isHome = Boolean(homeArticle.dataset.key) || !values.s;
  const before = { isHome: !home.hidden, article: opened.firstChild };
  byId("refusal")?.remove();
  if (!stay) showing.isMoving = true;
  await (isHome ? showHome(values, isLatest).catch(refuse) : showOpened(values.s, isLatest));
  if (!isLatest()) return;
  [home.hidden, opened.hidden, byId("up").hidden] = [!isHome, isHome, isHome];
  const article = isHome ? homeArticle : opened.firstChild;
  const hasMoved = before.isHome !== isHome || before.article !== opened.firstChild;
  namePage(article.querySelector("h1").textContent);
  const isAsLeft = queryOf(narrowingIn(values)) === showing.narrowing;
  byId("up").textContent =
    `← ${isAsLeft ? homeArticle.querySelector("h1").textContent : "Sessions"}`;
  if (hasMoved || !stay) prepare(article);
  if (!sessions.has(article)) markDeadLinks(article);
  attachSession(article);
  const isArriving = showing.isMoving;
  if (isArriving) arrive(article, values, entry, hasMoved);
  showing.isMoving = false;
  if (!isHome) return;
  const reached = scrollY;
  // The page may have been too short for the place to which the reader returns.
  const finishScrolling = () => {
    if (isArriving && isLatest() && scrollY === reached && reached < entry?.y) scrollTo(0, entry.y);
  };
  showLater().then(finishScrolling, () => {});
}

function refuse(error) {
  byId("refusal")?.remove();
  home.before(element("p", { id: "refusal", className: "bad", role: "alert" }, error.message));
}

// An entry of the history that was seen before gets its scroll position and focus back.
function arrive(article, values, entry, hasMoved) {
  const span = session?.restore(values);
  if (entry?.y !== undefined) {
    followedLinks.get(entry.link)?.focus({ preventScroll: true });
    scrollTo(0, entry.y);
  } else if (span) session.bringIntoView();
  else if (hasMoved) {
    article.querySelector("h1").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

// The narrowing stays in the address, so that the way up leads to the same choice of sessions.
function follow(link, event) {
  if (hasModifier(event) || event.shiftKey) return;
  event.preventDefault();
  const id = Math.random();
  followedLinks.set(id, link);
  history.replaceState({ ...history.state, link: id }, "");
  address.push({ ...narrowingIn(address.read()), ...valuesIn(link.hash) });
  route();
}

export function listenToAddress() {
  history.scrollRestoration = "manual";
  listen("click", 'a[href^="#"]', follow);
  addEventListener("popstate", () => {
    address.forget();
    route();
  });
  addEventListener("scroll", () => showing.isMoving || address.keep({}));
  // A finished key press or click is written at once, so that a reload right after it keeps it.
  for (const type of ["keyup", "click"]) addEventListener(type, () => address.flush());
}
