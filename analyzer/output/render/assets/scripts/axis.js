// Maps session time to a position on the axis, on which each folded wait is a narrow gap.
export class Axis {
  constructor(start, end, folds) {
    const open = Math.max(1, end - start - folds.reduce((sum, [a, b]) => sum + b - a, 0));
    const gap = open * Math.min(0.02, 0.15 / Math.max(1, folds.length));
    this.times = [start];
    this.places = [0];
    const add = (time, width) => {
      this.places.push(this.places.at(-1) + width);
      this.times.push(time);
    };
    for (const [a, b] of folds) {
      add(a, a - this.times.at(-1));
      add(b, Math.min(gap, b - a));
    }
    add(Math.max(end, start + 1), Math.max(end, start + 1) - this.times.at(-1));
    this.length = this.places.at(-1);
  }

  static along(value, from, to) {
    let low = 0;
    let high = from.length - 1;
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (from[middle] <= value) low = middle;
      else high = middle;
    }
    return to[low] + ((to[high] - to[low]) * (value - from[low])) / (from[high] - from[low] || 1);
  }

  place(time) {
    return Axis.along(time, this.times, this.places);
  }
  time(place) {
    return Axis.along(place, this.places, this.times);
  }

  // Round times, at least `spacing` apart on the axis, in the unfolded stretches.
  ticks(from, to, spacing) {
    const steps = [
      1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 15e3, 3e4, 6e4, 12e4, 3e5, 6e5, 9e5,
      18e5, 36e5,
    ];
    const step = steps.find((s) => s >= spacing) ?? Math.ceil(spacing / 36e5) * 36e5;
    const ticks = [];
    for (let i = 0; i < this.times.length; i += 2) {
      const last = Math.min(this.times[i + 1], this.time(to));
      const first = Math.max(this.times[i], this.time(from));
      for (let time = Math.ceil(first / step) * step; time <= last; time += step) {
        const place = this.place(time);
        if (!ticks.length || place - ticks.at(-1).place >= spacing * 0.9)
          ticks.push({ time, place });
      }
    }
    return ticks;
  }
}

// All labels of one session have one form: seconds if it is short, and else minutes and seconds.
export function clock(ms, end) {
  const whole = Math.round(Math.abs(ms));
  const sign = ms < 0 ? "-" : "";
  if (end < 3e5) return `${sign}${whole / 1000}s`;
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  const minutes =
    end < 36e5 ? Math.floor(whole / 6e4) : `${Math.floor(whole / 36e5)}:${two((whole / 6e4) % 60)}`;
  return `${sign}${minutes}:${two((whole / 1000) % 60)}${String((whole % 1000) / 1000).slice(1)}`;
}
