//! The machine under scripted agents, in a simulated world.

mod crew;
mod sim;
mod smoke;
mod truth;
mod world;
