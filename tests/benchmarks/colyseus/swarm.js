// swarm as a Colyseus room: node swarm.js PORT BODIES [lazy]. Each line of input is answered with the timing of
// the ticks since the last one. A lazy room writes its bodies to the state only before a patch.
import { createInterface } from "node:readline";
import { Room, Server } from "@colyseus/core";
import { Encoder, schema, t } from "@colyseus/schema";
import { WebSocketTransport } from "@colyseus/ws-transport";

const [port, count] = process.argv.slice(2).map(Number);
const lazy = process.argv[4] === "lazy";
const SIZE = 2048, PUSH = 600, TOP_SPEED = 200, RATE = 60;
Encoder.BUFFER_SIZE = 65536 + 32 * count;

const place = () => t.quantized({ min: 0, max: SIZE, bits: 16 }); // 1/32 of a unit, as in swarm.
const Dot = schema({ x: place(), y: place() }, "Dot");
const State = schema({ bodies: t.array(Dot), avatars: t.map(Dot) }, "State");

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const uniform = (low, high) => low + Math.random() * (high - low);
let starts = [];

class Swarm extends Room {
  autoDispose = false;
  patchRate = 50;
  state = new State();
  // The state holds rounded places, so the exact ones and the speeds stay beside it.
  places = Float64Array.from({ length: 2 * count }, () => uniform(0, SIZE));
  speeds = Float64Array.from({ length: 2 * count }, () => uniform(-TOP_SPEED, TOP_SPEED));
  dots = Array.from({ length: count }, () => new Dot());
  players = new Map();

  onCreate() {
    for (const dot of this.dots) this.state.bodies.push(dot);
    this.onMessage("i", (client, [dx, dy]) => {
      const player = this.players.get(client.sessionId);
      player.dx = clamp(dx / 32767, -1, 1);
      player.dy = clamp(dy / 32767, -1, 1);
    });
    this.setFixedTimestep(() => this.step(1 / RATE), RATE);
  }

  onJoin(client) {
    const dot = new Dot();
    this.state.avatars.set(client.sessionId, dot);
    this.players.set(client.sessionId, { dot, x: uniform(0, SIZE), y: uniform(0, SIZE), dx: 0, dy: 0 });
  }

  onLeave(client) {
    this.state.avatars.delete(client.sessionId);
    this.players.delete(client.sessionId);
  }

  step(dt) {
    starts.push(performance.now());
    for (const player of this.players.values()) {
      player.dot.x = player.x = clamp(player.x + player.dx * TOP_SPEED * dt, 0, SIZE);
      player.dot.y = player.y = clamp(player.y + player.dy * TOP_SPEED * dt, 0, SIZE);
    }
    const { places, speeds } = this;
    for (let i = 0; i < places.length; i++) {
      const speed = clamp(speeds[i] + uniform(-PUSH, PUSH) * dt, -TOP_SPEED, TOP_SPEED);
      const moved = places[i] + speed * dt;
      speeds[i] = moved < 0 || moved > SIZE ? -speed : speed;
      places[i] = clamp(moved, 0, SIZE);
    }
    if (!lazy) this.writeBodies();
  }

  onBeforePatch() {
    if (lazy) this.writeBodies();
  }

  writeBodies() {
    const { places, dots } = this;
    for (let i = 0; i < count; i++) {
      dots[i].x = places[2 * i];
      dots[i].y = places[2 * i + 1];
    }
  }
}

function timing() {
  const p99 = (values) => 1000 * (values.sort((a, b) => a - b)[Math.floor(values.length * 0.99)] ?? 0);
  const errors = starts.slice(1).map((start, i) => Math.abs(start - starts[i] - 1000 / RATE));
  // It has no deadlines of its own, so lateness counts from the schedule that fits its earliest tick.
  const offsets = starts.map((start, i) => start - (i * 1000) / RATE);
  const earliest = Math.min(...offsets);
  return { ticks: starts.length, interval_error_us: p99(errors), lateness_us: p99(offsets.map((o) => o - earliest)) };
}

const server = new Server({ transport: new WebSocketTransport({ pingInterval: 0 }), greet: false });
server.define("swarm", Swarm);
await server.listen(port, "127.0.0.1");
console.log("ready");
for await (const _ of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(timing()));
  starts = [];
}
process.exit(0);
