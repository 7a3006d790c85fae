//! What is wrong with a step or a configuration.

#[derive(Default)]
pub struct Findings {
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

impl Findings {
    pub fn add(&mut self, is_error: bool, message: impl Into<String>) {
        if is_error {
            &mut self.errors
        } else {
            &mut self.warnings
        }
        .push(message.into());
    }
}
