// swarm as a Colyseus room: node swarm.js PORT BODIES [lazy]. A lazy room writes its bodies to the state only
// before a patch.
import { Room } from "@colyseus/core";
import { Encoder, schema, t } from "@colyseus/schema";
import { RATE, clamp, noteTick, serve, uniform } from "./timing.js";

const [port, count] = process.argv.slice(2).map(Number);
const lazy = process.argv[4] === "lazy";
const SIZE = 2048, PUSH = 600, TOP_SPEED = 200;
Encoder.BUFFER_SIZE = 65536 + 32 * count;

const place = () => t.quantized({ min: 0, max: SIZE, bits: 16 }); // 1/32 of a unit, as in swarm.
const Dot = schema({ x: place(), y: place() }, "Dot");
const State = schema({ bodies: t.array(Dot), avatars: t.map(Dot) }, "State");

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
    noteTick();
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

await serve(Swarm, port);
