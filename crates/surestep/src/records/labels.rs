//! The verdicts, and the other keys that hold one of a few words.

use super::declaration::label;

label! {
    /// What a verdict rests on.
    pub enum Evidence from surestep_numeric::Evidence {
        /// Exact arithmetic, with a certificate that the checker accepted.
        Proved,
        /// Floating point, with an error bound that includes rounding.
        Bounded,
        /// Floating point with no guarantee.
        Numerical,
        /// Samples, at a stated confidence.
        Statistical,
    }
}

label! {
    /// Whether an expected update converges.
    pub enum Convergence from surestep_stability::Verdict {
        /// From every start, at small enough step sizes.
        Converges,
        /// From almost every start, at every step size.
        Diverges,
        /// Neither was shown.
        Undecided,
    }
}

label! {
    /// Whether a policy keeps its limits.
    pub enum Feasibility from surestep_solve::proposal::Verdict {
        /// Each expected cost is at most its limit.
        Feasible,
        /// Some expected cost is above its limit.
        Infeasible,
        /// Neither was shown.
        Undecided,
    }
}

label! {
    /// What came of the search for the best policy.
    pub enum Optimality {
        /// The policy is feasible, and within the tolerance of the best.
        Optimal,
        /// No policy keeps all the limits.
        Infeasible,
        /// Neither was shown.
        Undecided,
    }
}

label! {
    /// What a gate decides.
    pub enum Decision from surestep_gate::Verdict {
        /// The candidate keeps its limits.
        Accept,
        /// The candidate breaks a limit.
        Reject,
        /// The episodes do not settle it.
        Undecided,
    }
}

label! {
    /// What the checker says of a certificate.
    pub enum Validity {
        /// Every claim holds.
        Valid,
        /// A claim fails, or the certificate is about another problem.
        Invalid,
    }
}

label! {
    /// Why the expected update w += α(b − Aw) diverges.
    pub enum Cause from surestep_stability::Cause {
        /// An eigenvalue of A has a negative real part.
        Growth,
        /// A pair of eigenvalues is imaginary.
        Rotation,
        /// b is outside the range of A.
        Drift,
        /// A has a Jordan block at 0.
        JordanBlock,
    }
}

label! {
    /// Why no step size is known to be safe for sampled runs.
    pub enum Obstacle from surestep_stability::Obstacle {
        /// Their own expected update diverges.
        Grows,
        /// The method has traces, and the draws are independent.
        NeedsTrajectory,
        /// The traces take too many values.
        ManyTraces,
        /// The problem is past the size for the search.
        TooLarge,
        /// The search ran out of work.
        OutOfWork,
        /// Doubles cannot resolve it.
        Unresolved,
        /// None holds for another draw of the random features.
        OtherFeatures,
    }
}

label! {
    /// What a fix changes.
    pub enum Change from surestep_stability::Change {
        /// The learner.
        Method,
        /// The trace decay.
        Lambda,
        /// The discount, and so the question.
        Discount,
    }
}

label! {
    /// What a fix for logged features changes.
    pub enum Remedy {
        /// It adds weight decay.
        Ridge,
        /// It divides each feature vector by its length.
        Normalize,
        /// It takes GTD2 in place of TD.
        Gradient,
        /// It bootstraps from a slow target network.
        TargetNetwork,
    }
}

label! {
    /// How sampled runs draw transitions.
    pub enum Sampling from surestep_stability::Sampling {
        /// Along trajectories of the behaviour.
        Trajectory,
        /// Each on its own, from the weighting.
        Independent,
    }
}

label! {
    /// How training decides that a step keeps the limits.
    pub enum Check from surestep_cpo::Check {
        /// By its true cost, from the model.
        Exact,
        /// By the gate, on fresh episodes.
        Confidence,
        /// By the ideal surrogate, from the model.
        Surrogate,
        /// By the surrogate on the batch that chose the step.
        Sampled,
    }
}
