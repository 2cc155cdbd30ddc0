/// One flag of compute-sanitizer.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Flag {
    /// With its dashes.
    pub name: String,
    /// Its value, unless it is a switch.
    pub value: Option<String>,
}

impl Flag {
    /// A flag with a value.
    pub fn new(name: &str, value: &str) -> Self {
        Self {
            name: name.into(),
            value: Some(value.into()),
        }
    }

    /// Its words on a command line.
    pub fn words(self) -> impl Iterator<Item = String> {
        [self.name].into_iter().chain(self.value)
    }
}
