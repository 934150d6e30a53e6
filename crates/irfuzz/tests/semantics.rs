//! The interpreter agrees with the language reference, as seen from the command line.
