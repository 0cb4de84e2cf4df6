//! Real linters and scanners, run confined.
