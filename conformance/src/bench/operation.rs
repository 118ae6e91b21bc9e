//! What is timed.

graphcts_interp::keywords! {
    /// One timed operation. A `call` is the time until the function returns, a `total` includes the
    /// sync after it, and `device` is the time between two events around it.
    #[non_exhaustive]
    pub enum Operation {
        /// Creating the graph and adding its nodes.
        Build = "build",
        /// Making the same graph by stream capture.
        Capture = "capture",
        Instantiate = "instantiate",
        UploadCall = "upload-call",
        UploadDevice = "upload-device",
        /// The first launch of an executable graph that was not uploaded.
        FirstLaunchCall = "first-launch-call",
        FirstLaunchTotal = "first-launch-total",
        FirstLaunchDevice = "first-launch-device",
        /// Its second launch.
        RelaunchCall = "relaunch-call",
        RelaunchTotal = "relaunch-total",
        RelaunchDevice = "relaunch-device",
        /// A whole-graph update.
        Update = "update",
        /// The launch after that, which has to pass the new parameters on to the device.
        UpdatedLaunchTotal = "updated-launch-total",
        /// New parameters for one kernel node of the executable graph.
        SetNode = "set-node",
        /// Destroying the executable graph and the graph.
        Destroy = "destroy",
        /// The work of one launch, put on plain streams.
        StreamsCall = "streams-call",
        StreamsTotal = "streams-total",
    }
}
