// The reader's place, kept after the # of the address so that reload, Back and a pasted link work.
const place = {
  read: () => Object.fromEntries(new URLSearchParams(location.hash.slice(1))),

  // Browsers limit how often the address may change, so a drag writes it only when it rests.
  keep(values) {
    Object.assign(this, { waiting: values, address: location.hash });
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.flush(), 120);
  },

  flush() {
    // After Back, the address is another page's before the page is told so.
    if (!this.waiting || this.address !== location.hash) return;
    const known = Object.entries(this.waiting).filter(([, value]) => value !== undefined && value !== "");
    history.replaceState(history.state, "", `#${new URLSearchParams(known)}`);
    this.forget();
  },

  forget() {
    clearTimeout(this.timer);
    this.waiting = undefined;
  },
};

