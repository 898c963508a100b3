//! The instruction.

use super::Directive;
use crate::room::Room;

impl Directive {
    /// What to do, in words that need no other context.
    pub fn instruction(&self) -> String {
        self.instruction_in(Room(self.limits().view_bytes))
    }

    pub(crate) fn instruction_in(&self, room: Room) -> String {
        let goal = self.contract().map_or("", |contract| contract.goal());
        format!("# {}\n\nGoal: {}\n", self.summary(), room.text(goal))
    }
}
