/// How a child's standard streams are connected.
#[derive(Debug, Clone, Copy)]
pub struct Wiring {
    /// Its input is a socket to us, and not empty.
    pub channel: bool,
    /// Its output and errors come to us through one pipe, and not to our own.
    pub capture: bool,
}

/// What a child has for us.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ready {
    /// Its socket.
    pub channel: bool,
    /// Its output.
    pub output: bool,
}
