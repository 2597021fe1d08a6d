module ollie.test/go_client

go 1.21

require 9fans.net/go v0.0.7
