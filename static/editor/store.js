// Records that outlive the page. Each has a storage key of its own, so that two tabs never overwrite each other's.
export class Store {
  records = new Map();
  isFailing = false;

  constructor(prefix) {
    this.prefix = `${prefix}:`;
    this.#attempt(() => {
      for (const key of Object.keys(localStorage).sort()) {
        if (key.startsWith(this.prefix)) this.records.set(key.slice(this.prefix.length), JSON.parse(localStorage[key]));
      }
    });
  }

  values() {
    return [...this.records.values()];
  }

  set(name, value) {
    this.records.set(String(name), value);
    this.#attempt(() => localStorage.setItem(this.prefix + name, JSON.stringify(value)));
  }

  delete(name) {
    if (this.records.delete(String(name))) this.#attempt(() => localStorage.removeItem(this.prefix + name));
  }

  // Storage can be full or switched off. Work goes on in memory, and the page says so.
  #attempt(action) {
    try {
      action();
    } catch {
      this.isFailing = true;
    }
  }
}
